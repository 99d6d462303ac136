# Valid manifests that between them set nearly every field. A `status` is also sent to /status.
apiVersion: v1
kind: Service
metadata: {name: inner}
spec:
  selector: {app: parrot, tier: web}
  ports:
    - {name: http, port: 80, appProtocol: http}
    - {name: dns, port: 53, protocol: UDP, targetPort: dns}
  sessionAffinity: ClientIP
  trafficDistribution: PreferClose
---
apiVersion: v1
kind: Service
metadata: {name: pinned}
spec:
  type: ClusterIP
  clusterIP: 10.96.0.77
  clusterIPs: [10.96.0.77]
  ipFamilies: [IPv4]
  ipFamilyPolicy: PreferDualStack
  internalTrafficPolicy: Local
  externalIPs: [192.0.2.7]
  sessionAffinity: ClientIP
  sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: headless}
spec: {clusterIP: None, selector: {app: parrot}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: bare}
spec: {clusterIP: None}
---
apiVersion: v1
kind: Service
metadata: {name: alias}
spec: {type: ExternalName, externalName: db.example.com.}
---
apiVersion: v1
kind: Service
metadata: {name: exposed}
spec:
  type: NodePort
  externalTrafficPolicy: Local
  ports:
    - {name: tcp, port: 53, nodePort: 30053}
    - {name: udp, port: 53, protocol: UDP}
    - {name: web, port: 80}
---
apiVersion: v1
kind: Service
metadata: {name: balanced}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  loadBalancerClass: example.com/balancer
  loadBalancerIP: 192.0.2.8
  loadBalancerSourceRanges: [192.0.2.0/24]
  ports: [{port: 443}]
status:
  conditions:
    - {type: Ready, status: "True", reason: Up, message: "", lastTransitionTime: "2024-01-02T03:04:05Z"}
  loadBalancer:
    ingress:
      - {ip: 192.0.2.8, ports: [{port: 443, protocol: TCP}]}
      - {hostname: lb.example.com}
---
apiVersion: v1
kind: Service
metadata: {name: direct}
spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 443}]}
---
apiVersion: v1
kind: Endpoints
metadata: {name: manual}
subsets:
  - addresses:
      - {ip: 10.1.0.9, hostname: nine, nodeName: node-1, targetRef: {kind: Pod, name: parrot}}
      - {ip: 10.1.0.2}
    notReadyAddresses: [{ip: 10.1.0.3}]
    ports: [{name: http, port: 80, appProtocol: http}, {name: dns, port: 53, protocol: UDP}]
  - addresses: [{ip: "fd00::1"}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: manual-1, labels: {kubernetes.io/service-name: manual}}
addressType: IPv4
endpoints:
  - addresses: [10.1.0.9, 10.1.0.2]
    conditions: {ready: true}
    hostname: nine
    nodeName: node-1
    zone: north
    hints: {forZones: [{name: north}], forNodes: [{name: node-1}]}
  - addresses: [10.1.0.3, 10.1.0.4]
ports: [{name: http, port: 80, appProtocol: http}, {protocol: UDP}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: named-1}
addressType: FQDN
endpoints: [{addresses: [db.example.com]}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: front}
spec:
  ingressClassName: edge
  defaultBackend: {resource: {apiGroup: example.com, kind: Bucket, name: assets}}
  tls: [{hosts: [www.example.com, "*.example.com"], secretName: tls}]
  rules:
    - host: www.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: inner, port: {number: 80}}}}
          - {pathType: ImplementationSpecific, backend: {service: {name: inner, port: {name: http}}}}
    - host: "*.example.com"
status:
  loadBalancer: {ingress: [{ip: 192.0.2.8}, {hostname: lb.example.com}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: legacy, annotations: {kubernetes.io/ingress.class: edge}}
spec: {defaultBackend: {service: {name: inner, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: edge}
spec:
  controller: example.com/edge
  parameters: {apiGroup: example.com, kind: Tuning, name: fast}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: local}
spec:
  controller: example.com/edge
  parameters: {kind: ConfigMap, name: fast, scope: Namespace, namespace: edge}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: fence}
spec:
  podSelector: {matchLabels: {app: parrot}}
  ingress:
    - from:
        - ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}
        - namespaceSelector: {matchExpressions: [{key: team, operator: In, values: [birds]}]}
          podSelector: {}
      ports: [{port: 80, endPort: 90}, {port: dns, protocol: UDP}]
  egress: [{to: [{podSelector: {matchLabels: {app: db}}}], ports: [{port: 5432}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny}
spec: {policyTypes: [Ingress, Egress]}
---
apiVersion: networking.k8s.io/v1
kind: IPAddress
metadata: {name: 192.0.2.9}
spec: {parentRef: {group: example.com, resource: gateways, namespace: edge, name: front}}
---
apiVersion: networking.k8s.io/v1
kind: ServiceCIDR
metadata: {name: spare}
spec: {cidrs: [10.200.0.0/24, "fd00:2::/112"]}
status:
  conditions:
    - {type: Ready, status: "False", reason: Down, message: "", lastTransitionTime: "2024-01-02T03:04:05Z"}
