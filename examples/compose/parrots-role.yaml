apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: apiplane:parrots
rules:
  # To register its own group, and no other.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1.zoo.example.com]
    verbs: [get, create, patch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices/certificate, apiservices/admission]
    resourceNames: [v1.zoo.example.com]
    verbs: [create]
  # To recognize the proxy.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get]
  # For its health check.
  - apiGroups: [zoo.example.com]
    resources: [parrots]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: apiplane:parrots
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "apiplane:parrots"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "apiplane:parrots"}
