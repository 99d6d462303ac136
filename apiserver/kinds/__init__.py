"""What is particular to each built-in kind."""
