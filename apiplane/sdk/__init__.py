"""What the author of an extension server uses. Its names are also those of `apiplane`."""
