"""The main API server and the command line."""
