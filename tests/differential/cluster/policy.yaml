# Valid manifests that between them set nearly every field. A `status` is also sent to /status.
# Webhooks and policies match only a group that does not exist.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "keeper:Reader"}
rules: [{apiGroups: [""], resources: [pods], resourceNames: [parrot], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "keeper:everything"}
rules:
  - {nonResourceURLs: [/healthz], verbs: [get]}
  - {apiGroups: [apps], resources: ["*"], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "keeper:readers"}
roleRef: {kind: Role, name: "keeper:Reader"}
subjects: [{kind: User, name: ann}, {kind: Group, name: keepers}, {kind: ServiceAccount, name: robot}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "keeper:everyone"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "keeper:everything"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: ann}
  - {kind: ServiceAccount, name: robot, namespace: aviary}
---
apiVersion: v1
kind: LimitRange
metadata: {name: bounds}
spec:
  limits:
    - type: Container
      max: {cpu: "2", memory: 1Gi}
      min: {cpu: 100m, ephemeral-storage: 1Mi}
      default: {cpu: "1", example.com/perch: "1"}
      defaultRequest: {cpu: 500m}
      maxLimitRequestRatio: {cpu: "4"}
    - {type: Pod, max: {cpu: "4"}, min: {cpu: 100u}}
    - {type: PersistentVolumeClaim, max: {storage: 1Ti}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: budget}
spec:
  hard: {requests.cpu: "4", limits.cpu: "2", count/parrots.example.com: "5", pods: "10"}
status:
  hard: {requests.cpu: "4", limits.cpu: "2", pods: "10"}
  used: {requests.cpu: 500m, pods: "1"}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: scoped}
spec:
  hard: {pods: "10", memory: 1Gi}
  scopes: [Terminating, NotBestEffort]
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [urgent]}
      - {scopeName: NotTerminating, operator: Exists}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: urgent}
value: 1000
description: Feeding time
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: checker}
webhooks:
  - name: check.example.com
    admissionReviewVersions: [v1, v2]
    sideEffects: None
    clientConfig: {service: {namespace: edge, name: checker, path: /check/all}, caBundle: AAEC}
    rules:
      - {apiGroups: [none.example.com], apiVersions: [v1], operations: [CREATE], resources: [a, a/b]}
    matchConditions: [{name: not-ann, expression: 'request.userInfo.username != "ann"'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: changer}
webhooks:
  - name: change.example.com
    admissionReviewVersions: [v1beta1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    matchPolicy: Exact
    reinvocationPolicy: IfNeeded
    timeoutSeconds: 5
    clientConfig: {url: "https://127.0.0.1:1/change"}
    namespaceSelector: {matchLabels: {team: birds}}
    objectSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}
    rules:
      - apiGroups: [none.example.com]
        apiVersions: ["*"]
        operations: ["*"]
        resources: ["*/*"]
        scope: Namespaced
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: few-parrots}
spec:
  paramKind: {apiVersion: example.com/v1, kind: Limit}
  matchConstraints:
    resourceRules:
      - {apiGroups: [none.example.com], apiVersions: [v1], operations: [UPDATE], resources: [a]}
    excludeResourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [b], resourceNames: [c]}
  matchConditions: [{name: named, expression: has(object.metadata.name)}]
  variables: [{name: count, expression: object.spec.count}]
  validations:
    - expression: variables.count <= params.most
      message: too many
      messageExpression: '"at most " + string(params.most)'
      reason: Forbidden
  auditAnnotations: [{key: count, valueExpression: string(object.spec.count)}]
status:
  observedGeneration: 1
  typeChecking: {expressionWarnings: [{fieldRef: "spec.validations[0].expression", warning: odd}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: few-parrots}
spec:
  policyName: unwritten
  validationActions: [Deny, Audit]
  paramRef: {name: limit, namespace: edge, parameterNotFoundAction: Allow}
  matchResources: {namespaceSelector: {matchLabels: {team: birds}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: keepers}
spec:
  priorityLevelConfiguration: {name: keepers}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - {kind: User, user: {name: ann}}
        - {kind: Group, group: {name: keepers}}
        - {kind: ServiceAccount, serviceAccount: {namespace: aviary, name: "*"}}
      resourceRules: [{verbs: [get], apiGroups: [""], resources: [pods], namespaces: [aviary]}]
      nonResourceRules: [{verbs: ["*"], nonResourceURLs: [/healthz/*]}]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: queued}
spec:
  type: Limited
  limited: {borrowingLimitPercent: 10, limitResponse: {type: Queue, queuing: {handSize: 4}}}
status:
  conditions: [{type: Busy, status: "False"}]
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: perch}
spec:
  extendedResourceName: example.com/perch
  selectors: [{cel: {expression: 'device.driver == "perch.example.com"'}}]
  config: [{opaque: {driver: perch.example.com, parameters: {}}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: perches}
spec:
  devices:
    requests:
      - name: high
        exactly: {deviceClassName: perch, tolerations: [{key: wet}], capacity: {requests: {a: "1"}}}
      - name: any
        firstAvailable: [{name: all, deviceClassName: perch, allocationMode: All}]
    constraints: [{requests: [high, any/all], matchAttribute: example.com/room}]
    config: [{requests: [high], opaque: {driver: perch.example.com, parameters: {}}}]
status:
  allocation:
    devices: {results: [{request: high, driver: perch.example.com, pool: room-1, device: perch-1}]}
  reservedFor: [{resource: pods, name: parrot, uid: u1}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: perches}
spec:
  metadata: {labels: {app: parrot}}
  spec: {devices: {requests: [{name: high, exactly: {deviceClassName: perch, count: 2}}]}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: room-1}
spec:
  driver: perch.example.com
  nodeName: node-1
  pool: {name: room-1, generation: 1, resourceSliceCount: 1}
  devices:
    - name: perch-1
      attributes: {height: {int: 2}, example.com/room: {string: one}, model: {version: 1.0.0}}
      capacity: {weight: {value: 2k}}
---
apiVersion: certificates.k8s.io/v1
kind: CertificateSigningRequest
metadata: {name: "Parrot:1"}
spec:
  signerName: example.com/keeper
  expirationSeconds: 3600
  usages: [client auth, digital signature]
  username: someone-else
  request: "\
    LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlITU1ITUNBUUF3RVRFUE1BMEdBMVVFQXd3R2NH\
    RnljbTkwTUZrd0V3WUhLb1pJemowQ0FRWUlLb1pJemowRApBUWNEUWdBRVhpM251OFpTWVU1NGpITlFCS0hlV084\
    WWhRTUpiMkhDMysydmQwemxkWG5pYzdoeStTdHJNTGd2CjhjemhrWGZEcWFSbUhJQ1JWajNwZmhDdjBydVJ1YUFB\
    TUFvR0NDcUdTTTQ5QkFNQ0Ewa0FNRVlDSVFEZWV6ZVEKZUNUMS9obXVkbkpRV3RyQWhvSmxZbHY2dXpWRXRSeUlU\
    bmFMamdJaEFJcEQyOW1Xckt0M1ZCNndLcEYxMjlJNApSSWlNVS8yVzNIMWlZWEVnYTJVUwotLS0tLUVORCBDRVJU\
    SUZJQ0FURSBSRVFVRVNULS0tLS0K"
status:
  conditions: [{type: Failed, status: "True", reason: Lost}]
