"""Checks and changes that apply to the writes of every resource."""
