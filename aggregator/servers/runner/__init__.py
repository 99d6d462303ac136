"""Runs Pods and Sandboxes as processes under bubblewrap."""
