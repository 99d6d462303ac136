"""The vocabulary of the Kubernetes API: requests, errors, metadata, selectors. No I/O."""
