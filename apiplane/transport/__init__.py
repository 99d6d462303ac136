"""Codecs that carry requests and replies over a network."""
