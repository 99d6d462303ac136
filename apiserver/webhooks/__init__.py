"""Calls out to servers that users run."""
