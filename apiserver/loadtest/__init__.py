"""A load generator for any Kubernetes API server, which also checks what the server did."""
