# For `apiplane serve --with runner,workloads`. The runner ignores `image`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: greeter
spec:
  selector:
    matchLabels: {app: greeter}
  template:
    metadata:
      labels: {app: greeter}
    spec:
      containers:
        - name: greeter
          image: busybox
          command: [sh, -c, "echo $GREETING; exec sleep 86400"]
          env:
            - {name: GREETING, value: hello}
