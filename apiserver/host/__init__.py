"""What the server needs from its machine: files, programs, a local etcd and certificates."""
