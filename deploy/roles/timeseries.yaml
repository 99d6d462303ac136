apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: apiplane:timeseries
rules:
  # To register its own group, and no other.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1.timeseries.apiplane.dev]
    verbs: [get, create, patch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices/certificate, apiservices/admission]
    resourceNames: [v1.timeseries.apiplane.dev]
    verbs: [create]
  # To recognize the proxy.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get]
  # For its health check.
  - apiGroups: [timeseries.apiplane.dev]
    resources: [series]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: apiplane:timeseries
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "apiplane:timeseries"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "apiplane:timeseries"}
