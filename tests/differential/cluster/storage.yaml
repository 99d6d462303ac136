# Valid manifests that between them set nearly every field. A `status` is also sent to /status.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: seeds}
spec:
  accessModes: [ReadWriteOnce, ReadOnlyMany]
  resources: {requests: {storage: 1Gi}, limits: {storage: 2Gi}}
  storageClassName: fast
  volumeAttributesClassName: gold
  selector: {matchLabels: {disk: ssd}}
  dataSource: {kind: PersistentVolumeClaim, name: origin}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: bound}
spec:
  accessModes: [ReadWriteOncePod]
  resources: {requests: {storage: 1Gi}}
  volumeName: disk
  volumeMode: Block
  dataSourceRef: {apiGroup: example.com, kind: Backup, name: monday}
status:
  phase: Bound
  accessModes: [ReadWriteOncePod]
  capacity: {storage: 1Gi}
  allocatedResources: {storage: 1Gi}
  allocatedResourceStatuses: {storage: NodeResizePending}
  conditions: [{type: Resizing, status: "True"}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: legacy, annotations: {volume.beta.kubernetes.io/storage-class: slow}}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1500m}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce, ReadWriteMany]
  storageClassName: fast
  volumeAttributesClassName: gold
  mountOptions: [noatime]
  claimRef: {namespace: aviary, name: bound}
  csi:
    driver: disks.example.com
    volumeHandle: one
    volumeAttributes: {tier: gold}
    controllerPublishSecretRef: {name: key, namespace: kube-system}
    controllerExpandSecretRef: {name: key, namespace: kube-system}
    nodeStageSecretRef: {name: key, namespace: kube-system}
    nodePublishSecretRef: {name: key, namespace: kube-system}
    nodeExpandSecretRef: {name: key, namespace: kube-system}
status: {phase: Failed, reason: Dropped, lastPhaseTransitionTime: "2024-01-02T03:04:05Z"}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: local}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: Delete
  volumeMode: Block
  local: {path: /dev/sdb}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: beta.kubernetes.io/os, operator: In, values: [linux]}]
status: {phase: Available}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: host}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: Recycle
  hostPath: {path: /srv}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: disks.example.com
parameters: {tier: gold}
allowVolumeExpansion: true
mountOptions: [noatime]
allowedTopologies:
  - matchLabelExpressions: [{key: zone, values: [north, south]}, {key: rack, values: [one]}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: slow}
provisioner: kubernetes.io/No-Provisioner
reclaimPolicy: Retain
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: gold}
driverName: disks.example.com
parameters: {iops: "500"}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disks.example.com}
spec:
  attachRequired: false
  podInfoOnMount: true
  fsGroupPolicy: File
  volumeLifecycleModes: [Persistent, Ephemeral]
  tokenRequests: [{audience: vault, expirationSeconds: 600}]
  nodeAllocatableUpdatePeriodSeconds: 60
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: plain.example.com}
spec: {}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: node-1}
spec:
  drivers: [{name: disks.example.com, nodeID: one, topologyKeys: [zone], allocatable: {count: 8}}]
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: north}
storageClassName: fast
capacity: 1Ti
maximumVolumeSize: 1Gi
nodeTopology: {matchLabels: {zone: north}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: disk-on-node-1}
spec: {attacher: disks.example.com, nodeName: node-1, source: {persistentVolumeName: disk}}
status:
  attached: true
  attachmentMetadata: {device: /dev/sdb}
  attachError: {message: slow, errorCode: 4}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: inline-on-node-1}
spec:
  attacher: disks.example.com
  nodeName: node-1
  source:
    inlineVolumeSpec:
      accessModes: [ReadWriteOnce]
      csi: {driver: disks.example.com, volumeHandle: one}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: nfs}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  nfs: {server: files.example.com, path: /export}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: awselasticblockstore}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  awsElasticBlockStore: {volumeID: one, partition: 1}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: gcepersistentdisk}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  gcePersistentDisk: {pdName: one, partition: 1}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: azuredisk}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  azureDisk: {diskName: one, diskURI: "https://example.com/one"}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: azurefile}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  azureFile: {secretName: key, secretNamespace: edge, shareName: one}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: cephfs}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  cephfs: {monitors: [192.0.2.1], secretRef: {name: key}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: cinder}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  cinder: {volumeID: one, secretRef: {name: key, namespace: edge}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: fc}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  fc: {targetWWNs: [one], lun: 1}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: flexvolume}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  flexVolume: {driver: example.com/flex, options: {tier: gold}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: flocker}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  flocker: {datasetName: one}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: glusterfs}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  glusterfs: {endpoints: gluster, path: one, endpointsNamespace: edge}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: iscsi}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  iscsi: {targetPortal: 192.0.2.1, iqn: "iqn.2001-04.com.example:one", lun: 1, secretRef: {name: key}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: photonpersistentdisk}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  photonPersistentDisk: {pdID: one}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: portworxvolume}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  portworxVolume: {volumeID: one}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: quobyte}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  quobyte: {registry: "192.0.2.1:7861", volume: one}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: rbd}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  rbd: {monitors: [192.0.2.1], image: one}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: scaleio}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  scaleIO: {gateway: "https://example.com", system: one, volumeName: one, secretRef: {name: key}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: storageos}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageos: {volumeName: one, volumeNamespace: edge, secretRef: {name: key, namespace: edge}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: vspherevolume}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  vsphereVolume: {volumePath: one}
