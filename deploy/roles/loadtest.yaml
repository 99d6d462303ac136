apiVersion: v1
kind: Namespace
metadata:
  name: loadtest
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: apiplane:loadtest
  namespace: loadtest
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: apiplane:loadtest
  namespace: loadtest
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "apiplane:loadtest"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "apiplane:loadtest"}
