"""Expressions and what kube-apiserver makes of them, on `SPEC` as `self`."""

from pathlib import Path


def expressions(name):
    return Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()


def field(of, **keywords):
    return {"type": of, **{name.replace("_", "-"): value for name, value in keywords.items()}}


def array(items, **keywords):
    return field("array", items=items, maxItems=10, **keywords)


TEXT, INTEGER, NUMBER = field("string", maxLength=60), field("integer"), field("number")
PORT = field("object", properties={"name": TEXT, "weight": NUMBER}, required=["name"])
PORTS = array(PORT, x_kubernetes_list_type="map", x_kubernetes_list_map_keys=["name"])
INT_OR_STRING = {"x-kubernetes-int-or-string": True, "maxLength": 10}
ODD_NAMES = ["namespace", "if", "a-b", "a.b", "a/b", "a__b", "1a"]

SCHEMA = field(
    "object",
    properties={
        "text": TEXT,
        "absent": TEXT,
        "empty": field("string", nullable=True, maxLength=5),
        "level": field("string", enum=["low", "high"]),
        "count": INTEGER,
        "ratio": NUMBER,
        "flag": field("boolean"),
        "data": field("string", format="byte", maxLength=20),
        "day": field("string", format="date"),
        "at": field("string", format="date-time"),
        "waits": array(field("string", format="duration")),
        "percent": INT_OR_STRING,
        "port": INT_OR_STRING,
        "numbers": array(INTEGER),
        "ratios": array(NUMBER),
        "words": array(TEXT),
        "holes": array(field("integer", nullable=True)),
        "tags": array(TEXT, x_kubernetes_list_type="set"),
        "groups": array(PORTS),
        "labels": field("object", additionalProperties=TEXT, maxProperties=10),
        "weights": field("object", additionalProperties=NUMBER, maxProperties=10),
        "first": PORT,
        "second": PORT,
        "loose": {"x-kubernetes-preserve-unknown-fields": True},
        "opens": array(field("object", x_kubernetes_preserve_unknown_fields=True)),
        "inner": field(
            "object", x_kubernetes_embedded_resource=True, x_kubernetes_preserve_unknown_fields=True
        ),
        **dict.fromkeys(ODD_NAMES, INTEGER),
    },
)

SPEC = {
    "text": "Héllo, World",
    "empty": None,
    "level": "low",
    "count": 3,
    "ratio": 2,
    "flag": True,
    "data": "aGVsbG8=",
    "day": "2024-02-29",
    "at": "2024-03-01T01:02:03.456+02:00",
    "waits": ["1h30m", "3 days", "1w"],
    "percent": "50%",
    "port": 8080,
    "numbers": [1, 2, 2, 5],
    "ratios": [1, 0.5],
    "words": ["b", "a", "c"],
    "holes": [1, None],
    "tags": ["x", "y"],
    "groups": [
        [{"name": "a", "weight": 1}, {"name": "b"}],
        [{"name": "b"}, {"name": "a", "weight": 1.0}],
        [{"name": "c"}, {"name": "a", "weight": 2}],
    ],
    "labels": {"app": "web", "a/b": ""},
    "weights": {"a": 1},
    "first": {"name": "a", "weight": 1},
    "second": {"name": "a"},
    "loose": {"a": 1},
    "opens": [{"a": [1]}, {"a": [1]}, {"a": [True]}],
    "inner": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "labels": {"a": "b"}}},
    **{name: place for place, name in enumerate(ODD_NAMES)},
}

TRUE = expressions("true.cel")
FAILING = expressions("failing.cel")
REFUSED = expressions("refused.cel")


def with_rules(schema, *rules):
    """A rule is its text, or the whole of its declaration."""
    declared = [{"rule": rule} if type(rule) is str else rule for rule in rules]
    return {**schema, "x-kubernetes-validations": declared}


def root_of(spec):
    return field("object", properties={"spec": spec})
