# A valid status for some of the objects in this folder, by name.
supervised:
  phase: Running
  observedGeneration: 1
  hostIP: 192.0.2.1
  hostIPs: [{ip: 192.0.2.1}]
  podIPs: [{ip: 198.51.100.4}, {ip: "2001:db8::4"}]
  nominatedNodeName: node-2
  conditions:
    - {type: Initialized, status: "True", observedGeneration: 1}
    - {type: Ready, status: "True"}
  initContainerStatuses:
    - {name: setup, restartCount: 1, state: {terminated: {exitCode: 0, reason: Completed}}}
    - {name: proxy, restartCount: 2, ready: true, started: true, state: {running: {}}}
  containerStatuses:
    - name: app
      ready: true
      restartCount: 3
      state: {running: {startedAt: "2020-01-01T00:00:00Z"}}
      lastState: {terminated: {exitCode: 1, finishedAt: "2010-01-01T00:00:00Z"}}
      resources: {limits: {cpu: 1}}
      user: {linux: {uid: 0, gid: 0, supplementalGroups: [1]}}
    - {name: second, state: {terminated: {exitCode: 0, reason: Completed}}}
configured:
  podIP: 198.51.100.5
  resourceClaimStatuses: [{name: nic, resourceClaimName: nic-1}]
  containerStatuses: [{name: app, state: {waiting: {reason: ErrImagePull}}}]
controller: &replicas
  {observedGeneration: 1, replicas: 3, fullyLabeledReplicas: 3, readyReplicas: 2, availableReplicas: 1}
replica-set: *replicas
deployment:
  replicas: 3
  updatedReplicas: 2
  readyReplicas: 2
  availableReplicas: 1
  unavailableReplicas: 2
  terminatingReplicas: 1
  collisionCount: 2
  conditions: [{type: Available, status: "False"}]
stateful-set:
  {replicas: 3, readyReplicas: 2, currentReplicas: 2, updatedReplicas: 1, availableReplicas: 1, collisionCount: 1}
daemon-set:
  {desiredNumberScheduled: 4, currentNumberScheduled: 3, numberReady: 2, numberAvailable: 1, collisionCount: 1}
job:
  startTime: "2020-01-01T00:00:00Z"
  completionTime: "2020-01-01T00:02:30Z"
  succeeded: 1
  failed: 2
  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]
indexed-job:
  active: 2
  ready: 1
  succeeded: 3
  completedIndexes: 0,2-3
  failedIndexes: "5"
  uncountedTerminatedPods: {succeeded: [a], failed: [b]}
  conditions: [{type: FailureTarget, status: "True"}]
cron-job: {lastScheduleTime: "2010-01-01T00:00:00Z", active: [{kind: Job, name: cron-job-1}]}
autoscaler:
  currentReplicas: 2
  desiredReplicas: 3
  conditions: [{type: AbleToScale, status: "True", reason: Ready, message: "2 < 3"}]
  currentMetrics:
    - {type: Resource, resource: {name: memory, current: {averageValue: 2Gi}}}
    - {type: Resource, resource: {name: cpu, current: {averageUtilization: 90, averageValue: 1}}}
    - {type: Pods, pods: {metric: {name: rate}, current: {averageValue: 5}}}
    - type: Object
      object: {describedObject: {kind: Service, name: web}, metric: {name: hits}, current: {value: 3}}
    - {type: External, external: {metric: {name: queue}, current: {value: 1}}}
old-autoscaler: {currentReplicas: 1, desiredReplicas: 2, currentCPUUtilizationPercentage: 95}
budget:
  observedGeneration: 1
  disruptionsAllowed: 1
  currentHealthy: 3
  desiredHealthy: 2
  expectedPods: 3
  conditions:
    - {type: DisruptionAllowed, status: "True", reason: SufficientPods, lastTransitionTime: "2020-01-01T00:00:00Z"}
