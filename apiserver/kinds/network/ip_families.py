"""How a Service's cluster IPs, IP families and family policy agree and complete each other."""

from collections.abc import Iterator, Sequence

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiserver.kinds.addresses import IP, family, parse_ip
from apiserver.kinds.checks import each, fields, one_of, run, unique
from apiserver.kinds.network.service_spec import HEADLESS, is_headless, takes_cluster_ips

_FAMILIES = ("IPv4", "IPv6")
_PAIRED = ("clusterIPs", "ipFamilies")
_CHOICES = fields(
    {
        "ipFamilies": (each(one_of(*_FAMILIES)), unique()),
        "ipFamilyPolicy": one_of("PreferDualStack", "RequireDualStack", "SingleStack"),
    }
)


def _families_of(spec: Json) -> list[str]:
    return [family(ip) for ip in map(parse_ip, spec.get("clusterIPs", ())) if ip]


def _check_form(spec: Json) -> Iterator[Cause]:
    field, texts = "spec.clusterIPs", spec.get("clusterIPs", [])
    if texts[:1] != ([spec["clusterIP"]] if "clusterIP" in spec else []):
        yield causes.invalid(field, texts, "must start with `clusterIP`, and be empty without it")
    yield from run(_CHOICES, spec, "spec")
    found = []
    for index, text in enumerate(texts):
        if (index, text) != (0, HEADLESS):
            found += run(IP, text, f"{field}[{index}]")
        elif len(texts) > 1:
            found.append(causes.invalid(field, texts, "'None' must be the only value"))
    yield from found
    actual = _families_of(spec)
    if len(texts) > 2 or (not found and len(set(actual)) < len(actual)):
        yield causes.invalid(field, texts, "may have at most one address of each IP family")
    if not found:
        for index, (has, asked) in enumerate(zip(actual, spec.get("ipFamilies", ()), strict=False)):
            if asked in _FAMILIES and has != asked:
                yield causes.invalid(
                    f"{field}[{index}]", texts[index], f"must be an {asked} address"
                )


def _check_policy(spec: Json, old: Json, configured: Sequence[str]) -> Iterator[Cause]:
    policy = spec["ipFamilyPolicy"]
    for name in _PAIRED:
        count = len(spec.get(name, ()))
        if policy == "SingleStack" and count == 2:
            yield causes.invalid("spec.ipFamilyPolicy", policy, f"allows only one of {name}")
        elif policy != "SingleStack" and 0 < count < len(old.get(name, ())):
            detail = f"must be 'SingleStack' to give up the second of {name}"
            yield causes.invalid("spec.ipFamilyPolicy", policy, detail)
    for index, name in enumerate(_families_of(spec)):
        if index >= len(spec.get("ipFamilies", ())) and name not in configured:
            detail = f"{name} is not configured on this cluster"
            yield causes.invalid(f"spec.clusterIPs[{index}]", spec["clusterIPs"], detail)


def _check_support(spec: Json, configured: Sequence[str]) -> Iterator[Cause]:
    if spec["ipFamilyPolicy"] == "RequireDualStack" and len(configured) < 2:
        detail = "this cluster is not configured for dual-stack services"
        yield causes.invalid("spec.ipFamilyPolicy", spec["ipFamilyPolicy"], detail)
    for index, name in enumerate(spec["ipFamilies"]):
        if name not in configured:
            detail = "not configured on this cluster"
            yield causes.invalid(f"spec.ipFamilies[{index}]", name, detail)


def settle_families(spec: Json, old: Json, configured: Sequence[str]) -> list[Cause]:
    """Fill in the policy and the families, or say why not. `old` is empty on creation."""
    # A Service that only prefers two families does not gain one when the cluster does.
    settled = old.get("ipFamilyPolicy") == "PreferDualStack" and all(
        spec.get(name) == old.get(name)
        for name in ("type", "ipFamilyPolicy", "clusterIP", *_PAIRED)
    )
    if settled or not takes_cluster_ips(spec):
        return []
    # With no address and no selector, nothing depends on the families that the cluster has.
    unbound = spec.get("clusterIP") == HEADLESS and "selector" not in spec
    usual = "RequireDualStack" if unbound else "SingleStack"
    single = spec.setdefault("ipFamilyPolicy", old.get("ipFamilyPolicy", usual)) == "SingleStack"
    if found := list(_check_form(spec)):
        return found
    for name in _PAIRED:
        if single and name in old and spec.get(name) == old[name]:
            spec[name] = old[name][:1]
    if found := list(_check_policy(spec, old, configured)):
        return found
    asked = spec.get("ipFamilies", [])
    families = spec["ipFamilies"] = asked + _families_of(spec)[len(asked) :] or [configured[0]]
    if not unbound and (found := list(_check_support(spec, configured))):
        return found
    if not single:
        families += [
            name for name in (_FAMILIES if unbound else configured) if name not in families
        ]
    return []


def check_kept(spec: Json, old: Json) -> Iterator[Cause]:
    """A second address or family may come and go, but none is replaced."""
    if takes_cluster_ips(spec) and takes_cluster_ips(old):
        for name in ("clusterIPs",) if is_headless(spec) or is_headless(old) else _PAIRED:
            for index, (now, before) in enumerate(zip(spec[name], old[name], strict=False)):
                if now != before:
                    field = f"spec.{name}[{0 if name == 'ipFamilies' else index}]"
                    yield causes.invalid(field, spec[name], "may not change once set")
