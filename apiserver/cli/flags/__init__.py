"""The flags of `serve`, a module for each area."""
