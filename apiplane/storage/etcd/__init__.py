"""Stores on etcd: writes go out in groups, and reads come from a cache that one watch feeds."""

from apiplane.storage.etcd.members import EtcdConfig
from apiplane.storage.etcd.store import EtcdStorage, EtcdStore

__all__ = ["EtcdConfig", "EtcdStorage", "EtcdStore"]
