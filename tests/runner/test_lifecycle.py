"""The state machine, with no processes and no clock."""

import random

import pytest

from aggregator.servers.runner.lifecycle import LOST, Lifecycle, Reason, Role
from aggregator.servers.runner.status import conditions, describe, restore


def spec_of(policy, inits=(), apps=("app",)):
    """The names of sidecars start with "side"."""
    return {
        "restartPolicy": policy,
        "initContainers": [
            {"name": name, **({"restartPolicy": "Always"} if name.startswith("side") else {})}
            for name in inits
        ],
        "containers": [{"name": name} for name in apps],
    }


def start(life, now=0):
    due = life.take_due(now)
    for slot in due:
        slot.begin(now)
    return [slot.name for slot in due]


def slot(life, name):
    return next(each for each in life.slots if each.name == name)


def end(life, name, code, now=0):
    slot(life, name).end(now, code, Reason("Error" if code else "Completed"))


def test_init_containers_and_sidecars_take_turns_before_the_apps():
    life = Lifecycle(spec_of("Never", ["first", "side", "second"], ["a", "b"]))
    assert (start(life), start(life)) == (["first"], [])
    end(life, "first", 0)
    assert (start(life), start(life)) == (["side"], [])
    slot(life, "side").started = True
    assert (start(life), life.phase) == (["second"], "Pending")
    end(life, "second", 0)
    assert (start(life), life.phase) == (["a", "b"], "Running")
    end(life, "side", 1)
    assert start(life) == ["side"]
    end(life, "a", 0)
    assert life.to_stop() == []
    end(life, "b", 0)
    assert ([each.name for each in life.to_stop()], life.phase) == (["side"], "Running")
    end(life, "side", 143)
    assert (start(life, 1000), life.phase) == ([], "Succeeded")


def test_sidecars_stop_last_and_in_reverse():
    life = Lifecycle(spec_of("Always", ["side1", "side2"], ["a", "b"]))
    while names := start(life):
        slot(life, names[0]).started = True
    life.stopped = True
    order = []
    while names := [each.name for each in life.to_stop()]:
        order.append(names)
        for name in names:
            end(life, name, 143)
    assert (order, life.phase) == ([["a", "b"], ["side2"], ["side1"]], "Failed")


@pytest.mark.parametrize(
    ("policy", "code", "phase"),
    [
        ("Never", 0, "Succeeded"),
        ("Never", 1, "Failed"),
        ("OnFailure", 0, "Succeeded"),
        ("OnFailure", 1, "Running"),
        ("Always", 0, "Running"),
    ],
)
def test_the_restart_policy_decides_what_an_exit_means(policy, code, phase):
    life = Lifecycle(spec_of(policy))
    start(life)
    end(life, "app", code)
    assert (life.phase, start(life)) == (phase, ["app"] if phase == "Running" else [])


@pytest.mark.parametrize(("policy", "phase"), [("Never", "Failed"), ("Always", "Pending")])
def test_a_failed_init_container_holds_the_apps_back(policy, phase):
    life = Lifecycle(spec_of(policy, ["init"]))
    start(life)
    end(life, "init", 1)
    assert (life.phase, start(life)) == (phase, ["init"] if phase == "Pending" else [])


def test_backoff_doubles_to_five_minutes_and_is_forgotten_after_a_long_run():
    life, now, waits = Lifecycle(spec_of("Always")), 0, []
    for lasts in [0] * 8 + [601]:
        assert start(life, now) == ["app"]
        end(life, "app", 1, now := now + lasts)
        waits.append(life.next_due() - now)
        assert start(life, life.next_due() - 1) == []
        state = describe(life)["containerStatuses"][0]["state"]
        assert (state.get("waiting", {}).get("reason") == "CrashLoopBackOff") == (waits[-1] > 0)
        now = life.next_due()
    assert waits == [0, 10, 20, 40, 80, 160, 300, 300, 0]


def test_readiness_gates_and_other_writers_conditions_are_respected():
    spec = spec_of("Always") | {"readinessGates": [{"conditionType": "example.com/gate"}]}
    life = Lifecycle(spec)
    start(life)
    life.apps[0].ready = True

    def states(*present):
        pod = {"spec": spec, "status": {"conditions": list(present)}}
        return {each["type"]: each["status"] for each in conditions(life, pod, 0)}

    assert (states()["ContainersReady"], states()["Ready"]) == ("True", "False")
    opened = states({"type": "example.com/gate", "status": "True"})
    assert (opened["Ready"], opened["example.com/gate"]) == ("True", "True")


@pytest.mark.parametrize("seed", range(60))
def test_promises_hold_through_random_exits_and_restarts_of_the_runner(seed):
    rng = random.Random(seed)
    inits = [f"{rng.choice(['side', 'init'])}{n}" for n in range(rng.randrange(4))]
    spec = spec_of(rng.choice(["Never", "OnFailure", "Always"]), inits, ["a", "b"])
    life, done, runs, phases = Lifecycle(spec), set(), dict.fromkeys([*inits, "a", "b"], 0), []
    for now in range(1000, 4000, 50):
        for name in start(life, now):
            position = life.slots.index(slot(life, name))
            assert name not in done
            assert all(s.succeeded for s in life.inits[:position] if s.role is Role.INIT)
            runs[name] += 1
            assert slot(life, name).restarts == runs[name] - 1
        running = [each for each in life.slots if each.running]
        if rng.random() < 0.1:
            life = restore(spec, describe(life), now)
            assert all(slot(life, each.name).run.cause == LOST for each in running)
        elif running and rng.random() < 0.5:
            rng.choice(running).started = True
        elif running:
            end(life, rng.choice(running).name, rng.choice([0, 0, 1]), now)
        done |= {each.name for each in life.slots if each.final}
        phases.append({"Pending": 0, "Running": 1}.get(life.phase, 2))
    assert phases == sorted(phases)
