"""The comparison behind escalation prevention."""

import itertools
import random

import pytest

from apiplane.api.objects import encode
from apiserver.auth.attributes import Attributes
from apiserver.auth.rbac.coverage import Coverage, TooIntricate
from apiserver.auth.rbac.rules import Role, decode_rules
from tests.support.rbac import random_rule, rule


def lacks(held, wanted):
    held, wanted = encode(held), encode([wanted])
    return Coverage(decode_rules(held), len(held) + len(wanted)).lacks(*decode_rules(wanted))


def questions(wanted):
    for verb, url in itertools.product(wanted["verbs"], wanted.get("nonResourceURLs", ())):
        yield Attributes(verb, path=url)
    lists = [wanted.get(name, ()) for name in ("verbs", "apiGroups", "resources")]
    for verb, group, endpoint, name in itertools.product(*lists, wanted.get("resourceNames", [""])):
        resource, _, subresource = endpoint.partition("/")
        yield Attributes(verb, group, resource, subresource, name=name)


def test_a_rule_is_covered_when_each_of_its_combinations_is_allowed():
    rng, outcomes = random.Random(1), []
    for _ in range(2000):
        held = [random_rule(rng, urls=True) for _ in range(rng.randint(0, 12))]
        wanted = random_rule(rng, urls=True)
        outcomes.append(all(map(Role(encode(held)).allows, questions(wanted))))
        assert (not lacks(held, wanted)) == outcomes[-1], (held, wanted)
    assert 200 < sum(outcomes) < 1800


def words(prefix, count):
    return " ".join(f"{prefix}{n}" for n in range(count))


def test_a_rule_of_trillions_of_combinations_is_compared():
    verbs, resources, groups, names = (words(prefix, 3000) for prefix in "vrgn")
    held = [rule(verbs, resources, groups, names), rule("extra", resources, groups)]
    assert lacks(held, rule(f"{verbs} extra", resources, groups, names)) == ""
    assert 'named "other"' in lacks(held, rule(verbs, resources, groups, f"{names} other"))


def test_thousands_of_small_rules_are_compared_within_their_allowance():
    held = [rule("get list watch", f"r{n}", f"g{n % 20}") for n in range(5000)]
    wanted = encode([rule("get list", f"r{n}", f"g{n % 20}") for n in range(5000)])
    coverage = Coverage(decode_rules(encode(held)), len(encode(held)) + len(wanted))
    assert not any(map(coverage.lacks, decode_rules(wanted)))


def test_rules_that_no_shortcut_helps_are_refused():
    rng = random.Random(2)
    values = [words(prefix, 60).split() for prefix in "vrgn"]
    held = [rule(*(" ".join(rng.sample(some, 40)) for some in values)) for _ in range(150)]
    with pytest.raises(TooIntricate):
        lacks(held, rule(*map(" ".join, values)))
