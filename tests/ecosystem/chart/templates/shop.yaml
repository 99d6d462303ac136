apiVersion: shop.example.com/v1
kind: Gear
metadata: {name: main}
spec: {teeth: {{ .Values.teeth }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: app
          image: none
          command: [sh, -c, "echo started {{ .Values.version }}; exec sleep 3600"]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80}]
{{- if .Values.extra }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: extra}
data:
  home: {{ (lookup "v1" "Namespace" "" .Release.Namespace).metadata.uid | quote }}
{{- end }}
