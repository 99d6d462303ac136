"""Patch formats and field ownership. No I/O."""
