"""What controllers are built from. They work against any Kubernetes API server."""
