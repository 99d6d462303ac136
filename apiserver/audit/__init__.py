"""The audit log, in the formats of audit.k8s.io/v1."""
