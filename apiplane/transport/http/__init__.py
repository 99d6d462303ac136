"""The API over HTTPS, as Kubernetes clients speak it."""
