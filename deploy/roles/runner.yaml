apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: apiplane:runner
rules:
  # To register its own group, and no other.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1.runner.apiplane.dev]
    verbs: [get, create, patch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices/certificate, apiservices/admission]
    resourceNames: [v1.runner.apiplane.dev]
    verbs: [create]
  # To recognize the proxy.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get]
  # For its health check.
  - apiGroups: [runner.apiplane.dev]
    resources: [sandboxes]
    verbs: [list]
  # To serve Pods' logs and exec.
  - apiGroups: [apiplane.dev]
    resources: [subresourceroutes]
    resourceNames: [log.pods, exec.pods]
    verbs: [get, create, patch]
  - apiGroups: [apiplane.dev]
    resources: [subresourceroutes/status]
    resourceNames: [log.pods, exec.pods]
    verbs: [patch]
  # To be a Node. The name of an object that is being created cannot be limited.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [create]
  - apiGroups: [""]
    resources: [nodes, nodes/status]
    resourceNames: [runner]
    verbs: [get, list, watch, update]
  # To run Pods.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [get, update, patch]
  - apiGroups: [""]
    resources: [pods/binding, serviceaccounts/token]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: apiplane:runner
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "apiplane:runner"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "apiplane:runner"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: apiplane:runner
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [runner]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: apiplane:runner
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "apiplane:runner"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "apiplane:runner"}
