# Valid manifests that between them set nearly every field. A `status` is also sent to /status.
apiVersion: v1
kind: Namespace
metadata: {name: aviary, labels: {team: birds}}
spec: {finalizers: [example.com/keeper]}
status:
  phase: Active
  conditions: [{type: Swept, status: "True", lastTransitionTime: "2024-01-02T03:04:05Z"}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: green, .hidden: ""}
binaryData: {logo.png: AAEC}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: frozen}
immutable: true
data: {colour: green}
binaryData: {logo.png: AAEC}
---
apiVersion: v1
kind: Secret
metadata: {name: opaque}
data: {first: b25l, second: dHdv}
stringData: {second: replaced, third: three}
---
apiVersion: v1
kind: Secret
metadata: {name: frozen}
immutable: true
type: kubernetes.io/basic-auth
data: {username: b25l}
---
apiVersion: v1
kind: Secret
metadata: {name: pull}
type: kubernetes.io/dockerconfigjson
stringData: {.dockerconfigjson: '{"auths": {}}'}
---
apiVersion: v1
kind: Secret
metadata: {name: tls}
type: kubernetes.io/tls
data: {tls.crt: b25l, tls.key: ""}
---
apiVersion: v1
kind: Secret
metadata: {name: ssh}
type: kubernetes.io/ssh-auth
data: {ssh-privatekey: b25l}
---
apiVersion: v1
kind: Secret
metadata: {name: token, annotations: {kubernetes.io/service-account.name: robot}}
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: robot, annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}
automountServiceAccountToken: false
secrets: [{name: token, namespace: elsewhere, kind: Secret}]
imagePullSecrets: [{name: pull}]
---
apiVersion: v1
kind: Event
metadata: {name: parrot.1}
involvedObject: {apiVersion: v1, kind: Pod, namespace: NAMESPACE, name: parrot, fieldPath: spec, uid: u1}
reason: Spoke
message: " hello "
type: Normal
count: 3
source: {component: kubelet, host: node-1}
firstTimestamp: "2014-01-02T03:04:05Z"
lastTimestamp: "2015-01-02T03:04:05Z"
---
apiVersion: v1
kind: Event
metadata: {name: parrot.2}
involvedObject: {kind: Pod, namespace: NAMESPACE, name: parrot}
eventTime: "2014-01-02T03:04:05.000006Z"
reason: Spoke
action: Speak
reportingComponent: example.com/keeper
reportingInstance: keeper-1
series: {count: 4, lastObservedTime: "2015-01-02T03:04:05.000006Z"}
---
apiVersion: events.k8s.io/v1
kind: Event
metadata: {name: parrot.3}
regarding: {kind: Pod, namespace: NAMESPACE, name: parrot}
related: {kind: Node, name: node-1}
eventTime: "2014-01-02T03:04:05.000006Z"
reason: Spoke
action: Speak
note: hello
type: Warning
reportingController: example.com/keeper
reportingInstance: keeper-1
series: {count: 4, lastObservedTime: "2015-01-02T03:04:05.000006Z"}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: leader}
spec:
  holderIdentity: keeper-1
  leaseDurationSeconds: 15
  leaseTransitions: 2
  acquireTime: "2024-01-02T03:04:05.000006Z"
  renewTime: "2024-01-02T03:04:06.000000Z"
  strategy: OldestEmulationVersion
  preferredHolder: keeper-2
---
apiVersion: v1
kind: Node
metadata:
  name: node-1
  labels: {node-role.kubernetes.io/worker: "", kubernetes.io/role: edge}
spec:
  podCIDR: 10.1.0.0/24
  podCIDRs: [10.1.0.0/24, "fd00:1::/64"]
  providerID: metal://1
  externalID: one
  unschedulable: true
  configSource: {configMap: {name: kubelet, namespace: kube-system, kubeletConfigKey: config}}
  taints:
    - {key: example.com/wet, value: very, effect: NoSchedule}
    - {key: example.com/wet, effect: NoExecute}
status:
  capacity: {cpu: "4", memory: 8Gi, pods: "110", example.com/perch: "2"}
  addresses:
    - {type: InternalIP, address: 192.0.2.1}
    - {type: ExternalIP, address: 192.0.2.2}
  conditions: [{type: Ready, status: "True"}]
  nodeInfo: {kubeletVersion: v1.34.0, osImage: Linux}
  daemonEndpoints: {kubeletEndpoint: {Port: 10250}}
---
apiVersion: v1
kind: Node
metadata: {name: node-2}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
handler: runsc
overhead: {podFixed: {cpu: 100m, memory: 1Mi}}
scheduling:
  nodeSelector: {sandbox: "yes"}
  tolerations: [{key: sandbox, operator: Exists, effect: NoSchedule}]
