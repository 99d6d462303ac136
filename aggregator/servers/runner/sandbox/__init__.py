"""Processes under bubblewrap. Nothing here knows about Pods or the API."""
