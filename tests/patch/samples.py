"""Random objects from templates. The choices are few, so that writers often meet on a field.

In a template, a tuple is a choice, a list gives some of its items in some order, and a dict
gives some of its fields: always those whose names end in "!".
"""


def sample(template, rng, share=0.5):
    if type(template) is tuple:
        return sample(rng.choice(template), rng, share)
    if type(template) is list:
        chosen = rng.sample(template, rng.randint(1, len(template))) if template else []
        return [sample(item, rng, share) for item in chosen]
    if type(template) is dict:
        return {
            name.rstrip("!"): sample(each, rng, share)
            for name, each in template.items()
            if name.endswith("!") or rng.random() < share
        }
    return template


def _object(properties, **keywords):
    return {"type": "object", "properties": properties, **keywords}


def _keyed(item, *keys):
    return {
        "type": "array",
        "items": item,
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": list(keys),
    }


def _set(item):
    return {"type": "array", "items": item, "x-kubernetes-list-type": "set"}


_TEXT = {"type": "string"}
_COUNT = {"type": "integer"}
_PAIR = _object({"a": _TEXT, "b": _COUNT})
_ATOMIC = {"x-kubernetes-map-type": "atomic"}
_PORT = _object(
    {
        "port": _COUNT,
        "protocol": _TEXT | {"default": "TCP"},
        "note": _TEXT,
        "tags": _set(_TEXT),
    },
    required=["port"],
)

WIDGET_SCHEMA = _object(
    {
        "spec": _object(
            {
                "replicas": _COUNT,
                "mode": _TEXT | {"default": "auto"},
                "maybe": _TEXT | {"nullable": True},
                "size": {"x-kubernetes-int-or-string": True},
                "pair": _PAIR,
                "atomicPair": _PAIR | _ATOMIC,
                "map": {"type": "object", "additionalProperties": _TEXT},
                "atomicMap": {"type": "object", "additionalProperties": _TEXT} | _ATOMIC,
                "pairs": {"type": "object", "additionalProperties": _PAIR},
                "list": {"type": "array", "items": _PAIR},
                "words": _set(_TEXT),
                "numbers": _set({"type": "number"}),
                "ports": _keyed(_PORT, "port", "protocol"),
                "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
                "inner": {
                    "type": "object",
                    "x-kubernetes-embedded-resource": True,
                    "x-kubernetes-preserve-unknown-fields": True,
                },
            }
        ),
        "status": _object(
            {
                "replicas": _COUNT,
                "conditions": _keyed(
                    _object({"type": _TEXT, "status": _TEXT}, required=["type"]), "type"
                ),
            }
        ),
    }
)
WIDGET_SUBRESOURCES = {
    "status": {},
    "scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"},
}

WORD = ("x", "y")
WORDS = {"a!": WORD, "b": WORD, "c": WORD}
METADATA = {"labels": WORDS, "annotations": WORDS, "finalizers": ["example.com/a", "example.com/b"]}
CONDITIONS = [{"type!": name, "status!": ("True", "False")} for name in ("Ready", "Fresh")]

_A_PAIR = {"a!": WORD, "b": (0, 1)}
_PORT_FIELDS = {"note": WORD, "tags": ["t", "u"]}
WIDGET = {
    "metadata!": METADATA,
    "spec!": {
        "replicas": (0, 1, 2),
        "mode": ("auto", "manual"),
        "maybe": (None, "x"),
        "size": (1, "1"),
        "pair": _A_PAIR,
        "atomicPair": _A_PAIR,
        "map": WORDS,
        "atomicMap": WORDS,
        "pairs": {"p!": _A_PAIR, "q": _A_PAIR},
        "list": ([_A_PAIR, _A_PAIR], []),
        "words": ["a", "b", "<é&>", 'q"'],
        "numbers": [1, 2.5, 3],
        "ports": [
            {"port!": 80, "protocol": "TCP", **_PORT_FIELDS},
            {"port!": 80, "protocol!": "UDP", **_PORT_FIELDS},
            {"port!": 443, **_PORT_FIELDS},
            {"port!": 8080},
        ],
        "free": {"a!": (1, True, "x", [1, 2], WORDS), "b": {"c!": (0, False, WORDS)}},
        "inner": {"apiVersion!": "v1", "kind!": "Thing", "metadata": {"labels!": WORDS}, "x": WORD},
    },
    "status": {"replicas!": (0, 1), "conditions": CONDITIONS},
}

CONFIG_MAP = {
    "metadata!": METADATA,
    "data": WORDS | {"a.b": ("", "z")},
    "binaryData": {"bin!": ("AA==", "AQ==")},
}

_CONTAINER = {
    "image!": ("one", "two"),
    "args": ["-a", "-b"],
    "env": [{"name!": name, "value": WORD} for name in "ABCD"],
    "ports": [
        {"containerPort!": 80, "protocol": "TCP", "name": ("http", "web")},
        {"containerPort!": 53, "protocol!": "UDP"},
    ],
    "resources": {"limits!": {"cpu!": ("1", 2, 0.5, "500m"), "memory": "1Gi"}},
    "securityContext": {"runAsUser!": (0, 1), "privileged": False},
}
DEPLOYMENT = {
    "metadata!": METADATA,
    "spec!": {
        "replicas": (0, 1, 2),
        "paused": (True, False),
        "selector!": {"matchLabels!": {"app!": "web"}},
        "strategy": (
            {"type!": "RollingUpdate", "rollingUpdate": {"maxSurge!": (1, "50%")}},
            {"type!": "RollingUpdate"},
        ),
        "template!": {
            "metadata!": {"labels!": {"app!": "web", "tier": WORD}},
            "spec!": {
                "containers!": [{"name!": name, **_CONTAINER} for name in ("main", "side")],
                "nodeSelector": WORDS,
                "tolerations": [{"key!": WORD, "operator!": "Exists"}],
                "volumes": [
                    {"name!": "scratch", "emptyDir!": {"medium!": ("Memory", "")}},
                    {"name!": "config", "configMap!": {"name!": WORD, "optional": True}},
                ],
            },
        },
    },
    "status": {"replicas!": (1, 2), "conditions": CONDITIONS},
}

SERVICE = {
    "metadata!": METADATA,
    "spec!": {
        "type": ("ClusterIP", "ClusterIP", "NodePort"),
        "selector": WORDS,
        "sessionAffinity": ("None", "ClientIP"),
        "externalIPs": ["192.0.2.1", "192.0.2.2"],
        "ports!": [
            {"name!": "http", "port!": 80, "protocol": "TCP", "targetPort": (8080, "web")},
            {"name!": "dns", "port!": 53, "protocol!": "UDP"},
            {"name!": "tls", "port!": 443, "appProtocol": WORD},
        ],
    },
    "status": {
        "conditions!": [
            condition | {"reason!": "Test", "lastTransitionTime!": "2020-01-01T00:00:00Z"}
            for condition in CONDITIONS
        ]
    },
}


def deployment(**container):
    labels = {"app": "web"}
    pod = {"containers": [{"name": "main", "image": "one", **container}]}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web"},
        "spec": {
            "selector": {"matchLabels": dict(labels)},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }
