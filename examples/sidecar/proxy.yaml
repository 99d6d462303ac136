# What the injectors add to each Pod of this namespace that asks for it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sidecar
data:
  container: |
    name: proxy
    image: example.com/proxy:1.0
    command: [sleep, infinity]
