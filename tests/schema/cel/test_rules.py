from apiplane.api.errors import MAX_CAUSES
from apiplane.schema.cel import compile_rules
from apiplane.schema.tree import build_tree
from tests.schema.cel.cases import INTEGER, NUMBER, TEXT, field, root_of, with_rules


def rules_for(spec):
    return compile_rules(build_tree(root_of(spec)))


def test_identical_rules_share_a_program_only_if_their_types_agree():
    def program(of):
        spec = with_rules(field("object", properties={"a": of}), "type(self.a) == int")
        return rules_for(spec).properties["spec"].runnable[0].test

    assert program(INTEGER) is program({**INTEGER, "minimum": 1})
    assert program(INTEGER) is not program(NUMBER)


def test_rules_leave_the_object_as_it_was():
    spec = field("object", properties={"a": field("array", items=NUMBER)})
    obj = {"spec": {"a": [1]}}
    assert rules_for(with_rules(spec, "[self][0].a[0] / 2.0 == 0.5")).validate(obj, None) == []
    assert repr(obj) == "{'spec': {'a': [1]}}"


def test_an_object_has_one_budget_for_all_its_rules():
    texts = field("array", items=with_rules(field("string"), "!self.contains(self + 'b')"))
    rules, text = rules_for(texts), "a" * 9_000
    assert rules.validate({"spec": [text] * 12}, None) == []
    (cause,) = rules.validate({"spec": [text] * 20}, None)
    assert cause.field == "spec[12]"
    assert "running out of cost budget" in cause.message


def test_causes_and_warnings_are_capped():
    rules = rules_for(field("array", items=with_rules(TEXT, "self != ''")))
    obj, warnings = {"spec": [""] * 1_000}, []
    assert len(rules.validate(obj, None)) == MAX_CAUSES
    assert rules.validate(obj, obj, warnings) == []
    assert len(warnings) == MAX_CAUSES


def test_a_rule_that_cannot_run_is_never_excused():
    obj = {"spec": 0}
    for rule, problem in (("1 / self > 0", "division by zero"), ("self +", "compile error")):
        (cause,) = rules_for(with_rules(INTEGER, rule)).validate(obj, obj)
        assert problem in cause.message
