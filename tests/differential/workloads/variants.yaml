# By outcome and sample, strategic merge patches to the sample's spec (or, with that key, metadata).
# These are the rules that damaging one field at random seldom reaches.
accepted:
  plain:
    - {terminationGracePeriodSeconds: -5}
    - {hostnameOverride: other, containers: [{name: app, restartPolicy: Never}]}
    - volumes: [{name: v, image: {reference: data}}]
      containers: [{name: app, volumeMounts: [{name: v, mountPath: /v}]}]
    - containers: [{name: app, lifecycle: {stopSignal: SIGUSR1}}]
    - containers: [{name: app, resources: {limits: {cpu: 1, memory: 1Gi}}}]
    - containers: [{name: app, resources: {limits: {cpu: 0, ephemeral-storage: 1Gi}}}]
    - {resources: {}, containers: [{name: app, resources: {limits: {cpu: 1, memory: 1Gi}}}]}
    - resources: {limits: {cpu: 1, memory: 1Gi}}
    - containers: [{name: app, env: [{name: "1 odd.name", value: x}]}]
    - containers: [{name: app, env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.host}}}]}]
    - containers:
        - {name: a, image: "localhost:5000/app"}
        - {name: b, image: Upper}
        - {name: c, image: "Host.example/app:latest"}
        - {name: d, image: "app@sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}
        - {name: e, image: "app:latest@sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}
        - {name: f, image: "app:latest@sha256:short"}
        - {name: g, image: "<image>"}
        - {name: h, image: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855}
        - {name: i, image: "a__b/c--d.e"}
        - {name: j, image: "[::1]:5000/app"}
    - metadata: {annotations: {pod.beta.kubernetes.io/init-containers: "[]"}}
    - metadata: {annotations: {controller.kubernetes.io/pod-deletion-cost: "-007"}}
  deployment:
    - strategy: {type: Recreate, rollingUpdate: null}
    - template: {spec: {containers: [{name: app, image: " padded"}]}}
    - metadata: {finalizers: [example.com/keep]}
  stateful-set:
    - {updateStrategy: {type: OnDelete, rollingUpdate: null}, serviceName: null}
    - {updateStrategy: {rollingUpdate: null}}
  job:
    - metadata: {name: null, generateName: job-}
    - metadata: {labels: {app: batch}}
    - metadata: {labels: {own: label}}
  indexed-job:
    - metadata: {name: null, generateName: job-}
  cron-job:
    - schedule: "@hourly"
    - schedule: "@every 1h30m"
    - schedule: "0,,5  1/2 ? 12 0-6/3"
    - timeZone: UTC
    - timeZone: Etc/GMT+5
  budget:
    - metadata: {name: "Any Name"}
warned:
  plain:
    - metadata: {name: with.dots}
    - metadata: {annotations: {scheduler.alpha.kubernetes.io/critical-pod: ""}}
    - metadata: {annotations: {seccomp.security.alpha.kubernetes.io/pod: unconfined}}
    - metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/app: runtime/default}}
    - nodeSelector: {beta.kubernetes.io/os: linux}
    - imagePullSecrets: [{name: ""}]
    - hostAliases: [{ip: 192.0.2.01}]
    - containers: [{name: app, resources: {requests: {memory: 100m}}}]
    - containers: [{name: a, image: a, env: [{name: A, value: a}, {name: A, value: b}]}]
    - containers: [{name: a, image: a, ports: [{containerPort: 1}, {containerPort: 1}]}]
    - containers: [{name: app, ports: [{containerPort: 1, hostIP: 127.0.0.1}]}]
    - volumes: [{name: v, configMap: {name: c, items: [{key: a, path: a}, {key: b, path: a/b}]}}]
    - volumes: [{name: v, projected: {sources: [{podCertificate: {keyType: ED25519}}]}}]
    - topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]
  deployment:
    - metadata: {name: with.dots}
    - template: {spec: {terminationGracePeriodSeconds: -1}}
    - template: {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/app: unconfined}}}
  controller: [metadata: {name: with.dots}]
  replica-set: [metadata: {name: with.dots}]
  job:
    - metadata: {name: with.dots}
    - {completionMode: Indexed, completions: 200000, parallelism: 20000}
  cron-job: [metadata: {name: with.dots}]
  stateful-set: [revisionHistoryLimit: -1]
refused:
  plain:
    - metadata: {annotations: {kubernetes.io/config.mirror: x}}
    - metadata: {annotations: {controller.kubernetes.io/pod-deletion-cost: "+1"}}
    - metadata: {annotations: {controller.kubernetes.io/pod-deletion-cost: "2147483648"}}
    - metadata: {annotations: {scheduler.alpha.kubernetes.io/tolerations: "{"}}
    - metadata: {annotations: {scheduler.alpha.kubernetes.io/tolerations: '[{"operator": "Up"}]'}}
    - metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/gone: odd}}
    - {nodeName: node-1, schedulingGates: [{name: wait}]}
    - {hostPID: true, shareProcessNamespace: true}
    - {hostUsers: false, hostPID: true, hostIPC: true, hostNetwork: true}
    - {hostNetwork: true, securityContext: {sysctls: [{name: net.ipv4.ip_forward, value: "1"}]}}
    - {hostIPC: true, securityContext: {sysctls: [{name: kernel.shm_rmid_forced, value: "1"}]}}
    - {hostNetwork: true, containers: [{name: app, ports: [{containerPort: 1, hostPort: 2}]}]}
    - dnsConfig: {nameservers: [192.0.2.1, 192.0.2.2, 192.0.2.3, 192.0.2.4]}
    - containers: [{name: app, resources: {limits: {hugepages-2Mi: 3Mi}}}]
    - containers: [{name: app, resources: {limits: {requests.example.com/gpu: 1, pods: 1}}}]
    - containers: [{name: app, env: [{name: A=B}]}]
    - containers: [{name: app, env: [{name: A, valueFrom: {fieldRef: {fieldPath: status.phase}}}]}]
    - containers: [{name: app, env: [{name: A, valueFrom: {fieldRef: {fieldPath: "spec.nodeName['a']"}}}]}]
    - containers: [{name: app, env: [{name: A, valueFrom: {fieldRef: {fieldPath: "metadata.labels['-']"}}}]}]
    - containers: [{name: app, securityContext: {privileged: true, allowPrivilegeEscalation: false}}]
    - containers: [{name: app, ports: [{containerPort: 1, name: a--b}, {containerPort: 2, name: "22"}]}]
    - volumes: [{name: v, secret: {secretName: s, items: [{key: a, path: ..data}]}}]
    - volumes: [{name: v, flexVolume: {driver: d, options: {a.k8s.io/b: c}}}]
    - volumes: [{name: v, azureDisk: {diskName: d, diskURI: "https://a", kind: Managed}}]
  configured:
    - volumes: [{name: claim, persistentVolumeClaim: {claimName: configured-own}}]
    - {nodeName: node-1, metadata: {annotations: {kubernetes.io/config.mirror: x}}}
    - hostUsers: false
  placed:
    - topologySpreadConstraints: [{topologyKey: zone, labelSelector: {matchLabels: {track: a}}}]
  confined:
    - os: {name: windows}
    - securityContext: {seccompProfile: {type: Unconfined}}
    - containers: [{name: app, securityContext: {appArmorProfile: {localhostProfile: other}}}]
  windows:
    - os: {name: linux}
    - securityContext: {windowsOptions: {runAsUserName: 'a\b\c'}}
  pooled:
    - resources: {limits: {cpu: 500m, hugepages-2Mi: 0}, requests: {cpu: 500m}}
  stateful-set:
    - metadata: {name: with.dots}
  daemon-set:
    - updateStrategy: {rollingUpdate: {maxSurge: 0}}
  job:
    - metadata: {name: a-name-that-is-too-long-to-be-the-value-of-the-label-of-its-pods}
    - template: {metadata: {labels: {job-name: another}}}
  indexed-job:
    - metadata: {name: with.dots}
    - successPolicy: {rules: [{succeededIndexes: "3-3"}, {succeededIndexes: "2,1"}, {}]}
    - {completions: 200000, parallelism: 20000, maxFailedIndexes: null}
  cron-job:
    - metadata: {name: a-name-that-leaves-no-room-for-the-time-of-each-of-its-jobs}
    - schedule: "* * * * 7"
    - schedule: "5-1 * * * *"
    - schedule: "*/0 * * * *"
    - schedule: "* * * * * *"
    - schedule: "@every day"
    - schedule: "@reboot"
    - schedule: "CRON_TZ=UTC * * * * *"
    - timeZone: Local
    - timeZone: europe/paris
  autoscaler:
    - {minReplicas: 0, metrics: null}
    - scaleTargetRef: {apiVersion: v1}
  old-autoscaler:
    - targetCPUUtilizationPercentage: 0
  revision:
    - {data: null}
