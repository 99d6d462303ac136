apiVersion: v1
kind: Pod
metadata:
  name: shop
  annotations:
    sidecar.example.com/inject: "true"
spec:
  containers:
    - name: shop
      image: example.com/shop:1.0
      command: [sleep, infinity]
