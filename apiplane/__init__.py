"""The library that every server is made of. Its top-level names are the SDK."""
