import operator
import random
import subprocess
import sys

import pytest

from apiplane.schema.cel import (
    DYN,
    Budget,
    CompileError,
    CostError,
    EvaluationError,
    budget,
    compile_expression,
)
from apiplane.schema.cel.chains import shorten
from apiplane.schema.cel.shapes import Shape
from apiplane.schema.cel.syntax import Kind, parse
from apiplane.schema.tree import build_tree
from tests.schema.cel.cases import FAILING, REFUSED, SCHEMA, SPEC, TRUE

SELF = {"self": Shape(build_tree(SCHEMA)).type}


def run(source, **values):
    return compile_expression(source, dict.fromkeys(values, DYN)).evaluate(values, Budget())


@pytest.mark.parametrize("source", TRUE)
def test_true(source):
    assert compile_expression(source, SELF).evaluate({"self": SPEC}, Budget()) is True


@pytest.mark.parametrize("source", FAILING)
def test_failing(source):
    expression = compile_expression(source, SELF)
    with pytest.raises(EvaluationError):
        expression.evaluate({"self": SPEC}, Budget())


def test_values_of_the_wrong_type_give_a_result_or_an_evaluation_error():
    """Stored objects may predate their schema."""
    generator, outcomes = random.Random(1), set()
    strangers = [None, True, -1, 2.5, "", "a", [], [None], [[1], {"a": 1}], {}, {"name": [1]}]
    for source in TRUE + FAILING:
        for conjunct in source.split(" && "):
            if conjunct.count("(") != conjunct.count(")"):
                continue
            expression = compile_expression(conjunct, SELF)
            for _ in range(20):
                spec = {name: generator.choice(strangers) for name in SPEC}
                try:
                    outcomes.add(expression.evaluate({"self": spec}, Budget()) is True)
                except EvaluationError:
                    outcomes.add("error")
    assert outcomes == {True, False, "error"}


@pytest.mark.parametrize("source", REFUSED)
def test_refused(source):
    with pytest.raises(CompileError):
        compile_expression(f"[true, {source}]", SELF)


def test_dynamic_variables():
    pod = {"spec": {"containers": [{"image": "a:1"}, {"image": "b"}], "node": None}}
    assert run("o.spec.containers.filter(c, !c.image.contains(':'))", o=pod) == [{"image": "b"}]
    assert run("has(o.spec.node) && o.spec.node == null && !has(old.spec)", o=pod, old=None)
    with pytest.raises(EvaluationError, match="no such key: spec"):
        run("old.spec", old=None)


def test_entries_can_be_worked_out_on_demand():
    shared, doubled = Budget(), compile_expression("n.map(x, x * 2)", {"n": DYN})

    class Variables(dict):
        def __missing__(self, name):
            return doubled.evaluate({"n": [1, 2]}, shared)

    outer = compile_expression("n.all(x, x in v.doubled && x > 1)", {"n": DYN, "v": DYN})
    assert outer.evaluate({"n": [2, 4], "v": Variables()}, shared) is True


def test_integer_arithmetic_is_exact_or_an_error():
    generator = random.Random(2)
    for sign, compute in {"+": operator.add, "-": operator.sub, "*": operator.mul}.items():
        for _ in range(200):
            a, b = (generator.randrange(-(2**63), 2**63) >> generator.choice([0, 40]) for _ in "ab")
            if -(2**63) <= compute(a, b) < 2**63:
                assert run(f"a {sign} b", a=a, b=b) == compute(a, b)
            else:
                with pytest.raises(EvaluationError, match="overflow"):
                    run(f"a {sign} b", a=a, b=b)
            assert run("b == 0 || a / b * b + a % b == a", a=a, b=b)


def test_shortening_a_chain_keeps_its_tree():
    generator = random.Random(3)
    operands = ["a", "-1", "1e+3", "'+?:'", 'r"\\d+"', "a.?b", "f(a, b - 1)", "[?a][?0]", "!a"]

    def chain(operators, length):
        links = (generator.choice(operators) + generator.choice(operands) for _ in range(length))
        return generator.choice(operands) + "".join(links)

    def restored(expr):
        if expr.kind is Kind.NAME and expr.value in parts:
            return restored(parse(parts[expr.value]))
        return expr.kind, expr.value, [restored(arg) for arg in expr.args]

    def stand_in(part):
        parts[f"part{len(parts)}"] = part
        return f"part{len(parts) - 1}"

    parts = {}
    for _ in range(100):
        sums = chain([" + ", "-", " + ", " // ) +\n+ ", " * ", "+", "+", "+", " in ", "<="], 18)
        choices = "".join(f"{chain(['||', '+'], 2)} ? a : " for _ in range(12)) + "b"
        source = generator.choice(["%s", "{%s: 1, ?a: b}", "f(1, (%s))", "[?%s]"])
        source %= generator.choice([sums, choices])
        assert restored(parse(shorten(source, stand_in))) == restored(parse(source)), source
    assert len(parts) > 50


@pytest.mark.parametrize(
    "source",
    [
        "(" * 50_000,
        "1" + " + 1" * 5_000,
        "'" + "a" * 100_000 + "'",
        "[1]" + ".map(a, {a: a})" * 25,
    ],
    ids=["brackets", "chain", "length", "type"],
)
def test_oversized_expressions_are_refused(source):
    with pytest.raises(CompileError, match=r"limit|at most|too complex"):
        run(source)


@pytest.mark.parametrize(
    "source",
    [
        "numbers.all(a, numbers.all(b, true)) || true",
        "numbers.all(a, numbers.exists(b, b.missing))",
        "['a']" + ".map(a, a + a)" * 30,
        "[[1]]" + ".map(a, a + a)" * 30,
        "'%s'.format([[1]" + ".map(a, dyn([a, a]))" * 28 + "])",
        "text.replace('a', text)",
        "text.split('').join(text)",
        "'%.999999999f'.format([1.0])",
    ],
)
def test_cost_is_bounded(source):
    with pytest.raises(CostError, match="cost"):
        run(source, numbers=list(range(2_000)), text="a" * 100_000)


@pytest.mark.parametrize(
    "source",
    [
        " == ".join(["[1]" + ".map(a, dyn([a, a]))" * 29] * 2),
        "text.findAll('a*b|a')",
        "[url('/?' + text)].all(u, numbers.all(n, u.getQuery().size() > 0))",
    ],
)
def test_work_that_costs_nothing_is_bounded_by_time(source, monkeypatch):
    monkeypatch.setattr(budget, "CPU_SECONDS_LIMIT", 0.01)
    with pytest.raises(CostError, match="too long"):
        run(source, numbers=list(range(50_000)), text="a" * 1_000_000)


def test_the_library_is_not_loaded_for_a_schema_without_rules():
    script = """if True:
        import sys
        from apiplane.schema.cel import check_rules, compile_rules
        from apiplane.schema.tree import build_tree
        root = build_tree({"type": "object", "properties": {"a": {"type": "string"}}})
        print(compile_rules(root), check_rules(root, ""), "cel_expr_python" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "None [] False\n"
