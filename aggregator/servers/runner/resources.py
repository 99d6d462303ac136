"""The main server's resources that the runner uses."""

from apiplane import ApiResource

PODS = ApiResource("v1", "Pod", "pods", namespaced=True)
NODES = ApiResource("v1", "Node", "nodes", namespaced=False)
EVENTS = ApiResource("v1", "Event", "events", namespaced=True)
CONFIGMAPS = ApiResource("v1", "ConfigMap", "configmaps", namespaced=True)
SECRETS = ApiResource("v1", "Secret", "secrets", namespaced=True)
SERVICE_ACCOUNTS = ApiResource("v1", "ServiceAccount", "serviceaccounts", namespaced=True)
LEASES = ApiResource("coordination.k8s.io/v1", "Lease", "leases", namespaced=True)
