"""What the author of an extension server uses, through the top-level names of `apiplane`."""
