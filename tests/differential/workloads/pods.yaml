# Valid pods that, between them, set nearly every field.
apiVersion: v1
kind: Pod
metadata: {name: plain}
spec:
  containers: [{name: app, image: "example.com/app:1"}]
---
apiVersion: v1
kind: Pod
metadata: {name: supervised}
spec:
  restartPolicy: OnFailure
  activeDeadlineSeconds: 600
  terminationGracePeriodSeconds: 20
  initContainers:
    - name: setup
      image: busybox
      command: [sh, -c, "true"]
      resources: {limits: {cpu: "2", memory: 64Mi}}
      ports: [{containerPort: 81, hostPort: 81}, {containerPort: 82, hostPort: 82}]
    - name: proxy
      image: "registry.example.com:5000/proxy:latest"
      restartPolicy: Always
      resizePolicy: [{resourceName: memory, restartPolicy: RestartContainer}]
      resources: {requests: {cpu: 100m}}
      startupProbe: {grpc: {port: 9000}, failureThreshold: 30}
      lifecycle: {preStop: {sleep: {seconds: 5}}}
  containers:
    - name: app
      image: example/app:1.2
      imagePullPolicy: Never
      terminationMessagePolicy: FallbackToLogsOnError
      ports:
        - {name: http, containerPort: 8080, hostPort: 80, hostIP: 127.0.0.1}
        - {name: dns, containerPort: 53, hostPort: 53, protocol: UDP}
      resources:
        requests: {cpu: 0.0005, memory: 1Gi, hugepages-2Mi: 4Mi, example.com/gpu: 1}
        limits: {cpu: 1, memory: 2Gi, hugepages-2Mi: 4Mi, example.com/gpu: 1, ephemeral-storage: 1G}
      resizePolicy:
        - {resourceName: cpu, restartPolicy: NotRequired}
        - {resourceName: memory, restartPolicy: RestartContainer}
      livenessProbe:
        httpGet: {port: http, scheme: HTTPS, httpHeaders: [{name: X-Probe, value: "1"}]}
        initialDelaySeconds: 3
        terminationGracePeriodSeconds: 5
      readinessProbe: {tcpSocket: {port: 8080}, successThreshold: 2, periodSeconds: 4}
      startupProbe: {exec: {command: [cat, /ready]}, timeoutSeconds: 2}
      lifecycle:
        postStart: {httpGet: {port: 8080, path: /warm}}
        preStop: {exec: {command: [drain]}}
    - {name: second, image: second, ports: [{containerPort: 90}]}
---
apiVersion: v1
kind: Pod
metadata: {name: configured}
spec:
  serviceAccountName: runner
  imagePullSecrets: [{name: registry}]
  resourceClaims:
    - {name: gpu, resourceClaimName: shared-gpu}
    - {name: nic, resourceClaimTemplateName: nic}
  containers:
    - name: app
      image: app
      securityContext: {privileged: true}
      resources: {claims: [{name: gpu}, {name: nic, request: fast}]}
      env:
        - {name: PLAIN, value: text}
        - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: TIER, valueFrom: {fieldRef: {fieldPath: "metadata.labels['tier']"}}}
        - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}
        - {name: MODE, valueFrom: {configMapKeyRef: {name: settings, key: mode}}}
        - {name: TOKEN, valueFrom: {secretKeyRef: {name: keys, key: token, optional: true}}}
      envFrom: [{configMapRef: {name: settings}, prefix: APP_}, {secretRef: {name: keys}}]
      volumeMounts:
        - {name: scratch, mountPath: /tmp, subPath: app}
        - {name: host, mountPath: /host, mountPropagation: Bidirectional}
        - {name: keys, mountPath: /keys, readOnly: true, recursiveReadOnly: IfPossible}
        - {name: all, mountPath: /all, subPathExpr: $(NODE)}
      volumeDevices: [{name: claim, devicePath: /dev/a}, {name: own, devicePath: /dev/b}]
  volumes:
    - {name: implied}
    - {name: scratch, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
    - {name: host, hostPath: {path: /var/log, type: Directory}}
    - {name: keys, secret: {secretName: keys, items: [{key: token, path: a/token, mode: 256}]}}
    - {name: settings, configMap: {name: settings, defaultMode: 288, items: [{key: a, path: a}]}}
    - {name: claim, persistentVolumeClaim: {claimName: data}}
    - name: own
      ephemeral:
        volumeClaimTemplate:
          metadata: {labels: {a: b}}
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    - name: self
      downwardAPI:
        items:
          - {path: labels, fieldRef: {fieldPath: metadata.labels}}
          - {path: memory, resourceFieldRef: {containerName: app, resource: requests.memory}}
    - name: all
      projected:
        sources:
          - serviceAccountToken: {path: bearer}
          - secret: {name: keys, items: [{key: token, path: token}]}
          - configMap: {name: settings, items: [{key: mode, path: mode}]}
          - downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: stored}
spec:
  containers: [{name: app, image: app}]
  volumes:
    - {name: gce, gcePersistentDisk: {pdName: disk, partition: 1}}
    - {name: aws, awsElasticBlockStore: {volumeID: vol-1, partition: 1}}
    - {name: nfs, nfs: {server: nfs.example.com, path: /export}}
    - name: iscsi
      iscsi:
        targetPortal: "192.0.2.1:3260"
        iqn: "iqn.2001-04.com.example:disk"
        initiatorName: eui.0123456789ABCDEF
        lun: 1
        chapAuthSession: true
        secretRef: {name: chap}
    - {name: cinder, cinder: {volumeID: id, secretRef: {name: cinder}}}
    - {name: fc, fc: {targetWWNs: ["500a0982991b8dc5"], lun: 2}}
    - {name: flex, flexVolume: {driver: example/lvm, options: {size: 1G}}}
    - {name: file, azureFile: {secretName: azure, shareName: share}}
    - {name: disk, azureDisk: {diskName: disk, diskURI: "https://example.com/disk.vhd"}}
    - {name: vsphere, vsphereVolume: {volumePath: "[store] disk"}}
    - {name: portworx, portworxVolume: {volumeID: id}}
    - {name: csi, csi: {driver: csi.example.com, nodePublishSecretRef: {name: csi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: retired}
spec:
  containers: [{name: app, image: app}]
  volumes:
    - {name: git, gitRepo: {repository: "https://example.com/app.git", directory: src}}
    - {name: gluster, glusterfs: {endpoints: gluster, path: data}}
    - {name: flocker, flocker: {datasetName: data}}
    - {name: rbd, rbd: {monitors: ["192.0.2.1:6789"], image: disk}}
    - {name: ceph, cephfs: {monitors: ["192.0.2.1:6789"]}}
    - {name: quobyte, quobyte: {registry: "a:7861,b:7861", volume: data, tenant: us}}
    - {name: photon, photonPersistentDisk: {pdID: id}}
    - {name: os, storageos: {volumeName: data, volumeNamespace: ns, secretRef: {name: s}}}
    - {name: scale, scaleIO: {gateway: g, system: s, volumeName: v, secretRef: {name: s}}}
---
apiVersion: v1
kind: Pod
metadata: {name: placed, labels: {app: web, track: stable}}
spec:
  containers: [{name: app, image: app}]
  schedulerName: custom
  schedulingGates: [{name: example.com/quota}, {name: approval}]
  readinessGates: [{conditionType: example.com/balanced}]
  priorityClassName: high
  preemptionPolicy: Never
  nodeSelector: {disk: ssd}
  tolerations:
    - {key: dedicated, value: web, effect: NoSchedule}
    - {key: example.com/down, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: zone, operator: In, values: [a, b]}, {key: gpu, operator: Exists}]
            matchFields: [{key: metadata.name, operator: NotIn, values: [old]}]
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 10, preference: {matchExpressions: [{key: cores, operator: Gt, values: ["8"]}]}}
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: zone
          labelSelector: {matchLabels: {app: cache}}
          namespaces: [default]
          matchLabelKeys: [track]
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector: {matchExpressions: [{key: app, operator: In, values: [web]}]}
            namespaceSelector: {}
            mismatchLabelKeys: [track]
  topologySpreadConstraints:
    - maxSkew: 1
      minDomains: 2
      topologyKey: zone
      whenUnsatisfiable: DoNotSchedule
      nodeAffinityPolicy: Honor
      nodeTaintsPolicy: Ignore
      labelSelector: {matchLabels: {app: web}}
      matchLabelKeys: [track]
    - {maxSkew: 2, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {}}
---
apiVersion: v1
kind: Pod
metadata:
  name: confined
  annotations:
    controller.kubernetes.io/pod-deletion-cost: "-5"
    seccomp.security.alpha.kubernetes.io/pod: runtime/default
    container.seccomp.security.alpha.kubernetes.io/app: localhost/profiles/app.json
    container.apparmor.security.beta.kubernetes.io/app: localhost/app
spec:
  os: {name: linux}
  hostUsers: false
  shareProcessNamespace: true
  securityContext:
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 2000
    fsGroupChangePolicy: OnRootMismatch
    supplementalGroups: [10, 20]
    supplementalGroupsPolicy: Strict
    seLinuxChangePolicy: Recursive
    seLinuxOptions: {level: "s0:c1"}
    seccompProfile: {type: RuntimeDefault}
    appArmorProfile: {type: Unconfined}
    sysctls: [{name: net.core.somaxconn, value: "1024"}, {name: kernel/shmmax, value: "1"}]
  containers:
    - name: app
      image: app
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {add: [NET_ADMIN], drop: [ALL]}
        procMount: Unmasked
        runAsUser: 0
        seccompProfile: {type: Localhost, localhostProfile: profiles/app.json}
        appArmorProfile: {type: Localhost, localhostProfile: app}
---
apiVersion: v1
kind: Pod
metadata: {name: networked}
spec:
  nodeName: node-1
  hostNetwork: true
  hostPID: true
  hostIPC: true
  hostname: web
  subdomain: pool
  serviceAccount: legacy
  enableServiceLinks: false
  dnsPolicy: None
  dnsConfig:
    nameservers: [192.0.2.53, "2001:db8::53"]
    searches: [example.com., _srv.example.com]
    options: [{name: ndots, value: "2"}]
  hostAliases: [{ip: 192.0.2.7, hostnames: [db.example.com]}]
  containers: [{name: app, image: app, ports: [{containerPort: 80}, {containerPort: 81, hostPort: 81}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: windows}
spec:
  os: {name: windows}
  hostNetwork: true
  securityContext:
    windowsOptions: {hostProcess: true, runAsUserName: 'NT AUTHORITY\SYSTEM'}
  containers:
    - name: app
      image: app
      securityContext:
        windowsOptions: {hostProcess: true, gmsaCredentialSpecName: web, gmsaCredentialSpec: "{}"}
    - {name: second, image: app}
---
apiVersion: v1
kind: Pod
metadata: {name: pooled}
spec:
  resources: {limits: {cpu: 4, memory: 1Gi}, requests: {memory: 512Mi}}
  initContainers:
    - {name: proxy, image: proxy, restartPolicy: Always, resources: {requests: {cpu: 500m}}}
    - {name: setup, image: setup, resources: {requests: {cpu: 2}}}
  containers:
    - {name: app, image: app, resources: {limits: {cpu: 1, memory: 256Mi, hugepages-2Mi: 2Mi}}}
