"""Turns old definitions and exported objects into manifests that can be applied."""
