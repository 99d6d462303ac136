# `docker compose up --wait` needs no other step. docs/deploy.md has the rest.
name: apiplane

x-service: &service
  restart: unless-stopped
  user: "10001:10001"
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  logging: {driver: local}

x-apiplane: &apiplane
  <<: *service
  # etcd-certificates, which all others wait for, builds it.
  image: ${COMPOSE_PROJECT_NAME:-apiplane}:local
  pull_policy: never

x-check: &check
  interval: 3s
  timeout: 15s
  retries: 5
  start_period: 2m

x-ready-file: &ready-file
  <<: *check
  test: [CMD, test, -e, /tmp/ready]

x-healthy: &healthy
  condition: service_healthy

x-etcd-environment: &etcd-environment
  ETCD_DATA_DIR: /data
  ETCD_INITIAL_CLUSTER: etcd-1=https://etcd-1:2380,etcd-2=https://etcd-2:2380,etcd-3=https://etcd-3:2380
  ETCD_LISTEN_CLIENT_URLS: https://0.0.0.0:2379
  # Where plain HTTP shares the clients' port, heavy reads starve watches.
  ETCD_LISTEN_CLIENT_HTTP_URLS: https://127.0.0.1:2381
  ETCD_CLIENT_CERT_AUTH: "true"
  ETCD_TRUSTED_CA_FILE: /credentials/ca.crt
  ETCD_CERT_FILE: /credentials/serving.crt
  ETCD_KEY_FILE: /credentials/serving.key
  ETCD_LISTEN_PEER_URLS: https://0.0.0.0:2380
  ETCD_PEER_CLIENT_CERT_AUTH: "true"
  ETCD_PEER_CERT_ALLOWED_CN: etcd-member
  ETCD_PEER_TRUSTED_CA_FILE: /credentials/ca.crt
  ETCD_PEER_CERT_FILE: /credentials/serving.crt
  ETCD_PEER_KEY_FILE: /credentials/serving.key
  ETCD_PEER_CLIENT_CERT_FILE: /credentials/client.crt
  ETCD_PEER_CLIENT_KEY_FILE: /credentials/client.key
  ETCD_ENABLE_GRPC_GATEWAY: "false"
  ETCD_LOG_LEVEL: warn
  ETCDCTL_ENDPOINTS: https://localhost:2379
  ETCDCTL_CACERT: /credentials/ca.crt
  ETCDCTL_CERT: /credentials/client.crt
  ETCDCTL_KEY: /credentials/client.key

x-etcd: &etcd
  <<: *service
  image: gcr.io/etcd-development/etcd:v3.6.15
  environment: *etcd-environment
  networks: [storage]
  depends_on: {etcd-certificates: *healthy}
  healthcheck:
    <<: *check
    # A quorum read. `endpoint health` fails on a full etcd, which the API servers can mend.
    test: [CMD, /usr/local/bin/etcdctl, get, health]

x-apiserver: &apiserver
  <<: *apiplane
  command:
    - serve
    - --bind-address=0.0.0.0
    - --tls-san=${APIPLANE_TLS_SAN:-}
    # The balancer notices within a second that /readyz fails.
    - --shutdown-delay-duration=3s
  environment:
    APIPLANE_DATA_DIR: /data
    APIPLANE_EXTERNAL_URL: https://${APIPLANE_HOST:-${APIPLANE_ADDRESS:-127.0.0.1}}:${APIPLANE_PORT:-6443}
    APIPLANE_ETCD_SERVERS: https://etcd-1:2379,https://etcd-2:2379,https://etcd-3:2379
    APIPLANE_ETCD_CAFILE: /credentials/ca.crt
    APIPLANE_ETCD_CERTFILE: /credentials/client.crt
    APIPLANE_ETCD_KEYFILE: /credentials/client.key
  volumes: [apiserver-data:/data, apiserver-credentials:/credentials:ro]
  networks: [default, storage]
  extra_hosts: [host.docker.internal:host-gateway]
  depends_on: {etcd-1: *healthy, etcd-2: *healthy, etcd-3: *healthy}
  stop_grace_period: 40s
  healthcheck:
    <<: *check
    test: [CMD, python, -IS, /etc/apiplane/probe.py, /data/pki/cluster-ca.crt, /readyz, localhost]

x-client: &client
  <<: *apiplane
  environment: {KUBECONFIG: /credentials/kubeconfig}
  depends_on: {identities: *healthy}

services:
  etcd-certificates:
    <<: *apiplane
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: >-
      stack etcd-certificates --authority=/data --members=/members --client=/credentials
      --ready-file=/tmp/ready
    volumes:
      - etcd-authority:/data
      - etcd-1-credentials:/members/etcd-1
      - etcd-2-credentials:/members/etcd-2
      - etcd-3-credentials:/members/etcd-3
      - apiserver-credentials:/credentials
      # Only so that new volumes get their owner: etcd's image has no folder that is not root's.
      - etcd-1-data:/volumes/etcd-1:ro
      - etcd-2-data:/volumes/etcd-2:ro
      - etcd-3-data:/volumes/etcd-3:ro
    network_mode: none
    healthcheck: *ready-file

  etcd-1:
    <<: *etcd
    command: >-
      /usr/local/bin/etcd --name=etcd-1
      --advertise-client-urls=https://etcd-1:2379 --initial-advertise-peer-urls=https://etcd-1:2380
    volumes: [etcd-1-data:/data, etcd-1-credentials:/credentials:ro]

  etcd-2:
    <<: *etcd
    command: >-
      /usr/local/bin/etcd --name=etcd-2
      --advertise-client-urls=https://etcd-2:2379 --initial-advertise-peer-urls=https://etcd-2:2380
    volumes: [etcd-2-data:/data, etcd-2-credentials:/credentials:ro]

  etcd-3:
    <<: *etcd
    command: >-
      /usr/local/bin/etcd --name=etcd-3
      --advertise-client-urls=https://etcd-3:2379 --initial-advertise-peer-urls=https://etcd-3:2380
    volumes: [etcd-3-data:/data, etcd-3-credentials:/credentials:ro]

  apiserver-1:
    <<: *apiserver
    hostname: apiserver-1

  apiserver-2:
    <<: *apiserver
    hostname: apiserver-2

  balancer:
    <<: *service
    image: haproxy:3.0
    ports: ["${APIPLANE_ADDRESS:-127.0.0.1}:${APIPLANE_PORT:-6443}:6443"]
    volumes: [./deploy/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro]
    depends_on: {apiserver-1: *healthy, apiserver-2: *healthy}
    healthcheck:
      <<: *check
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/8404 && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && grep -q ' 200 ' <&3

  identities:
    <<: *apiplane
    hostname: identities
    command: >-
      stack identities --data-dir=/data --server=https://balancer:6443 --users=/users
      --roles=/etc/apiplane/roles --ready-file=/tmp/ready
    volumes:
      - apiserver-data:/data
      - runner-credentials:/users/runner
      - timeseries-credentials:/users/timeseries
      - loadtest-credentials:/users/loadtest
    depends_on: {balancer: *healthy}
    healthcheck: *ready-file

  runner:
    <<: *client
    command: >-
      extension runner --data-dir=/data --node-name=runner
      --bind-address=0.0.0.0 --advertise-address=runner --port=8443
    volumes: [runner-data:/data, runner-credentials:/credentials:ro]
    # bubblewrap makes user namespaces, and mounts a /proc in them. Docker's defaults forbid both.
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
    init: true
    stop_grace_period: 40s
    healthcheck:
      <<: *check
      test: [CMD, python, -IS, /etc/apiplane/probe.py, /credentials/ca.crt,
             "/apis/runner.apiplane.dev/v1/sandboxes?limit=1", apiserver-1, apiserver-2]

  timeseries:
    <<: *client
    command: >-
      extension timeseries --data-dir=/data
      --bind-address=0.0.0.0 --advertise-address=timeseries --port=8443
    volumes: [timeseries-data:/data, timeseries-credentials:/credentials:ro]
    healthcheck:
      <<: *check
      test: [CMD, python, -IS, /etc/apiplane/probe.py, /credentials/ca.crt,
             "/apis/timeseries.apiplane.dev/v1/series?limit=1", apiserver-1, apiserver-2]

  loadtest:
    <<: *client
    profiles: [loadtest]
    entrypoint: [apiplane, loadtest, --namespace=loadtest]
    volumes: [loadtest-credentials:/credentials:ro]
    restart: "no"

networks:
  storage: {internal: true}

volumes:
  etcd-authority:
  etcd-1-data:
  etcd-2-data:
  etcd-3-data:
  apiserver-data:
  runner-data:
  timeseries-data:
  # These are filled again if they are lost.
  etcd-1-credentials:
  etcd-2-credentials:
  etcd-3-credentials:
  apiserver-credentials:
  runner-credentials:
  timeseries-credentials:
  loadtest-credentials:
