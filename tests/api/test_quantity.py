import random
from fractions import Fraction

import pytest

from apiplane.api.quantity import Quantity, canonical, parse

CANONICAL = {
    "0.5": "500m",
    "1000": "1k",
    "1024": "1024",
    "1.5Gi": "1536Mi",
    "1024Mi": "1Gi",
    "0.1Ki": "102400m",
    "0.5Ki": "512",
    "1e4": "10e3",
    "1E3": "1E3",
    "+1": "+1",
    "1.500": "1.500",
    "1.50": "1500m",
    "0.1n": "1n",
    "-0.0": "0",
    "Mi": "0",
    "9Ei": "9223372036854775807",
    "1e-999999999": "1e-9",
    "0e999999999": "0",
    "1000E": "1000E",
}


@pytest.mark.parametrize(("text", "expected"), CANONICAL.items())
def test_canonical_form(text, expected):
    assert canonical(text) == expected


@pytest.mark.parametrize(
    "text", ["", "1K", "1ki", "1.1.1", "1e", "1 Mi", "Ei", "1\n", "1e999999999", "9" * 5000]
)
def test_refused(text):
    with pytest.raises(ValueError, match="quantit"):
        parse(text)


def test_arithmetic_is_exact_and_keeps_the_first_notation():
    assert str(Quantity() + parse("1Gi") - parse("512Mi") * 3) == "-512Mi"
    assert parse("0.1") + parse("0.2") == parse("300m") < parse("1Ki")
    assert parse("100m").value == Fraction(1, 10)
    assert str(parse("-1100u").round_up(-3)) == "-2m"


def test_canonical_form_keeps_the_value():
    pick = random.Random(1)
    for _ in range(2000):
        number = f"{pick.choice('+-')}{pick.randrange(5000)}.{'0' * pick.randrange(4)}"
        text = number + pick.choice(["", "5", "125"]) + pick.choice(["", "n", "Ki", "Ei", "e7"])
        assert parse(canonical(text)) == parse(text)
