import re

from apiplane.schema.cel.checker import check
from apiplane.schema.cel.estimate import estimate_cost
from apiplane.schema.cel.shapes import Shape
from apiplane.schema.cel.syntax import parse
from apiplane.schema.tree import build_tree
from tests.schema.cel.cases import (
    FAILING,
    INTEGER,
    PORT,
    PORTS,
    REFUSED,
    SCHEMA,
    SPEC,
    TEXT,
    TRUE,
    array,
    field,
    root_of,
    with_rules,
)
from tests.support.manifests import widget, widget_crd

UNBOUNDED = field("array", items=field("string"))


def define(both, spec):
    return both.create(widget_crd(both.group, root_of(spec)), dryRun="All")


def install(both, spec):
    both.install_crd(widget_crd(both.group, root_of(spec)))


def messages(answers):
    """apiplane's and kube-apiserver's."""
    replies = answers.ours, answers.theirs
    return [[each["message"] for each in reply.json["details"]["causes"]] for reply in replies]


def test_expressions_have_the_same_values(both):
    holding = [
        {"rule": f"!({rule})", "message": f"holds {place}"} for place, rule in enumerate(TRUE)
    ]
    install(both, with_rules(SCHEMA, *holding))
    ours, theirs = messages(both.create(widget(both.group, "w", **SPEC)))
    assert ours == theirs == [f'Invalid value: "object": holds {n}' for n in range(len(TRUE))]


def test_the_same_expressions_fail(both):
    install(both, with_rules(SCHEMA, *(f"({rule}) || !({rule})" for rule in FAILING)))
    ours, theirs = messages(both.create(widget(both.group, "w", **SPEC)))
    assert len(ours) == len(theirs) == len(FAILING)


def test_the_same_expressions_are_refused(both):
    assert len(define(both, with_rules(SCHEMA, *REFUSED)).causes) == len(REFUSED)


def test_estimates_agree_to_the_unit(both):
    """Each rule is repeated until it is a fifth over budget, where the excess is told exactly."""
    shape, lists = Shape(build_tree(SCHEMA)), {}
    for place, rule in enumerate(TRUE + FAILING):
        if cost := estimate_cost(check(parse(rule), {"self": shape.type}), shape):
            items = with_rules(SCHEMA, rule)
            lists[f"p{place}"] = field("array", items=items, maxItems=12_000_000 // cost)
    ours, theirs = (
        sorted(re.findall(r"rule cost exceeds budget by factor of (1\.\d{6})x", " ".join(said)))
        for said in messages(define(both, field("object", properties=lists)))
    )
    assert ours == theirs
    assert len(ours) > 100


DEFINITIONS = {
    "blank": with_rules(PORT, " ", {"rule": "true", "message": " "}, "true &&\ntrue"),
    "messages": with_rules(
        PORT, {"rule": "true", "message": "a\nb"}, {"rule": "true", "messageExpression": " "}
    ),
    "message expressions": with_rules(
        PORT, *({"rule": "true", "messageExpression": text} for text in ("1", "self.x", "dyn('')"))
    ),
    "reason": with_rules(PORT, {"rule": "true", "reason": "FieldValueTooLong"}),
    "field paths": with_rules(
        SCHEMA,
        *(
            {"rule": "true", "fieldPath": path}
            for path in ("text", ".", " ", ".nope", ".words[0]", ".text.a", "['a.b", ".a.b")
        ),
    ),
    "a malformed rule hides type errors above": with_rules(
        field("object", properties={"a": with_rules(TEXT, "")}), "self.b"
    ),
    "untyped": with_rules({"x-kubernetes-preserve-unknown-fields": True}, "true"),
    "oldSelf in a plain list": array(array(with_rules(TEXT, "self == oldSelf"))),
    "idle optionalOldSelf": with_rules(TEXT, {"rule": "self != ''", "optionalOldSelf": False}),
    "oldSelf not unwrapped": with_rules(TEXT, {"rule": "self == oldSelf", "optionalOldSelf": True}),
    "costly rule": with_rules(UNBOUNDED, "self.all(a, self.all(b, a == b))"),
    "costly by repetition": field("array", items=with_rules(field("string"), "self.contains('a')")),
    "costly message": with_rules(UNBOUNDED, {"rule": "true", "messageExpression": "self.join()"}),
    "costly together": with_rules(
        UNBOUNDED, *(f"self.all(a, a == '{'a' * 10 * n}')" for n in (2, 3, 4, 5, *[1] * 14))
    ),
    "too deep": with_rules(INTEGER, "self" + " + 1" * 300 + " > 0"),
    "failing default": with_rules({**TEXT, "default": "a"}, "self != 'a'"),
}


def test_the_same_definitions_are_refused(both):
    for name, spec in DEFINITIONS.items():
        assert define(both, spec).status == 422, name


def test_long_chains_are_accepted(both):
    count = " + ".join(["(has(self.name) ? 1 : 0)"] * 200)
    choice = "".join(f"self.name == 'n{n}' ? {n} == 77 : " for n in range(200))
    install(both, with_rules(PORT, f"{count} == 200", f"{choice} false"))
    assert both.create(widget(both.group, "a") | {"spec": {"name": "n77"}}).ok()
    assert both.create(widget(both.group, "b") | {"spec": {"name": "n78"}}).status == 422


def test_reasons_fields_and_messages(both):
    rules = [
        {"rule": "false"},
        {"rule": "false", "reason": "FieldValueForbidden", "fieldPath": ".first.name"},
        {"rule": "false", "reason": "FieldValueRequired", "fieldPath": "['a.b']", "message": " m "},
        {"rule": "false", "reason": "FieldValueDuplicate", "fieldPath": ".labels['x\\'y']"},
        {"rule": "false", "fieldPath": ".labels.app", "messageExpression": "' is ' + self.level"},
        *(
            {"rule": "false", "message": "fallback", "messageExpression": text}
            for text in ("self.absent", "' '", r"'a\nb'", f"'{'a' * 6000}'")
        ),
    ]
    labels = with_rules(SCHEMA["properties"]["labels"], {"rule": "false", "fieldPath": ".app"})
    labels["additionalProperties"] = with_rules(TEXT, "self != 'web'")
    spec = with_rules({**SCHEMA, "properties": SCHEMA["properties"] | {"labels": labels}}, *rules)
    root = with_rules(
        root_of(spec),
        "self.metadata.name != 'w' || self.kind != 'Widget'",
        {"rule": "has(self.metadata.generateName)", "fieldPath": ".spec.count"},
    )
    both.install_crd(widget_crd(both.group, root))
    ours, theirs = messages(both.create(widget(both.group, "w", **SPEC)))
    assert ours == theirs


def test_transition_rules(both):
    rising = with_rules(INTEGER, "self >= oldSelf")
    port = with_rules(PORT, "self == oldSelf")
    starts_low = {"rule": "oldSelf.hasValue() || self < 10.0", "optionalOldSelf": True}
    tags = with_rules(array(TEXT, x_kubernetes_list_type="set"), "self == oldSelf")
    properties = {
        "count": rising,
        "counts": field("object", additionalProperties=rising, maxProperties=5),
        "ports": {**PORTS, "items": port},
        "level": with_rules(field("number"), starts_low),
        "tags": tags,
    }
    install(both, field("object", properties=properties))
    a, b = {"name": "a", "weight": 1}, {"name": "b"}
    obj = widget(both.group, "w", count=5, counts={"a": 1}, ports=[a, b], tags=["x", "y"])
    assert both.create(widget(both.group, "w", level=10)).status == 422
    both.create(obj).ok()
    for change, status in (
        ({"count": 4, "counts": {"a": 0, "b": 0}}, 422),
        ({"count": 6, "ports": [{"name": "c"}, b, a], "tags": ["y", "x"]}, 200),
        ({"ports": [b, {"name": "a", "weight": 2}], "tags": ["x"]}, 422),
        ({"level": 11}, 422),
        ({"level": 1, "count": None}, 200),
        ({"level": 11, "count": 0}, 200),
    ):
        assert both.patch(obj, {"spec": change}).status == status, change


def test_unchanged_values_are_excused(both, eventually):
    def schema(*rules):
        text, item = with_rules(TEXT, *rules), {**PORT, "properties": dict(PORT["properties"])}
        item["properties"]["name"] = text
        properties = {"text": text, "words": array(text), "ports": {**PORTS, "items": item}}
        return root_of(field("object", properties=properties | {"count": INTEGER}))

    both.install_crd(widget_crd(both.group, schema()))
    obj = widget(both.group, "w", text="old", words=["old"], ports=[{"name": "old"}])
    both.create(obj).ok()
    strict = widget_crd(both.group, schema("self != 'old'"))
    for api in (both.ours, both.theirs):
        api.patch(strict, {"spec": strict["spec"]}).ok()
        probe = widget(both.group, "probe", text="old")
        eventually(lambda api=api, probe=probe: api.create(probe, dryRun="All").status == 422)

    excused = both.patch(obj, {"spec": {"count": 1, "ports": [{"name": "a"}, {"name": "old"}]}})
    assert sorted(excused.ours.warnings) == sorted(excused.theirs.warnings)
    assert len(excused.warnings) == 3
    refused = both.patch(obj, {"spec": {"words": ["old", "new"]}})
    assert refused.causes == {("FieldValueInvalid", "spec.words[0]")}


def test_the_same_object_is_the_first_to_cost_too_much(both):
    step = "b in [0, 1] && !self.exists(c, (a < c ? a : c) + self[0] > 1)"
    rule = f"self.all(a, self.map(b, {step}).size() > 0)"
    numbers = with_rules(field("array", items=INTEGER, maxItems=60), rule)
    install(both, field("object", properties={"numbers": numbers}))
    for length, status in ((44, 201), (45, 422)):
        assert both.create(widget(both.group, f"w{length}", numbers=[0] * length)).status == status
