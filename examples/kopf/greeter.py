"""An ordinary kopf operator, which knows nothing of apiplane: a ConfigMap for each Greeting."""

import kopf
from kubernetes import client, config


@kopf.on.create("greetings.kopf.example.com")
@kopf.on.update("greetings.kopf.example.com")
def write_card(name, namespace, spec, patch, **_):
    card = {"metadata": {"name": name}, "data": {"text": f"Hello, {spec['to']}"}}
    kopf.adopt(card)
    api = client.CoreV1Api(config.new_client_from_config())
    try:
        api.create_namespaced_config_map(namespace, card)
    except client.ApiException as error:
        if error.status != 409:
            raise
        api.replace_namespaced_config_map(name, namespace, card)
    patch.status["greeted"] = spec["to"]
