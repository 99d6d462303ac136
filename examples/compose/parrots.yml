# Adds examples/parrots.py to the stack. Paths are from the project's root:
#   docker compose -f docker-compose.yml -f examples/compose/parrots.yml up --wait
services:
  parrots:
    # The user, the limits and the kubeconfig's place are those of a bundled extension.
    extends: {file: docker-compose.yml, service: timeseries}
    entrypoint: [python, /opt/parrots.py]
    command: --transport=grpc --bind-address=0.0.0.0 --advertise-address=parrots --port=8443
    volumes:
      - ./examples/parrots.py:/opt/parrots.py:ro
      - parrots-data:/data
      - parrots-credentials:/credentials:ro
    healthcheck:
      test: [CMD, python, -IS, /etc/apiplane/probe.py, /credentials/ca.crt,
             "/apis/zoo.example.com/v1/parrots?limit=1", apiserver-1, apiserver-2]

  identities:
    volumes:
      - parrots-credentials:/users/parrots
      - ./examples/compose/parrots-role.yaml:/etc/apiplane/roles/parrots.yaml:ro

volumes:
  parrots-data:
  parrots-credentials:
