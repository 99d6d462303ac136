"""Send one request to apiplane and to kube-apiserver, and fail if their answers differ.

    def test_stale_update(both):
        created = both.create(config_map)               # compared, as every call is
        both.patch(config_map, {"data": {"a": "1"}})    # a merge patch, unless a type follows
        config_map["metadata"]["resourceVersion"] = created.version
        assert both.update(config_map).status == 409

`both` has the calls of `tests.support.api.Api`: request, get, post, put, patch, delete, list,
create, update, apply, edit and install_crd. They work in `both.namespace`, which is fresh, and
`both.group` is a fresh API group. `ignore=["status.conditions"]` leaves a known difference out.

A `PerServer` anywhere in the arguments gives each server its own value. They come from an answer
(`.version`, `.uid`, `.name`, `.pick("spec", "clusterIP")`), so `both.get(manifest).version` is the
current one. `both.ours` and `both.theirs` are the two clients, for what is not to be compared.
"""

from dataclasses import dataclass
from functools import partialmethod

from apiplane.api.objects import dig
from tests.support.api import Reply
from tests.support.comparison import difference
from tests.support.servers import skip_settling


@dataclass(frozen=True)
class PerServer:
    ours: object
    theirs: object


@dataclass(frozen=True)
class Answers:
    """Two replies that agree. `status`, `json`, `causes`, `warnings` and `ok` are apiplane's."""

    ours: Reply
    theirs: Reply

    def __getattr__(self, name):
        return getattr(self.ours, name)

    def pick(self, *names):
        return PerServer(dig(self.ours.ok(), *names), dig(self.theirs.ok(), *names))

    @property
    def version(self):
        return self.pick("metadata", "resourceVersion")

    @property
    def uid(self):
        return self.pick("metadata", "uid")

    @property
    def name(self):
        return self.pick("metadata", "name")


class Both:
    def __init__(self, ours, theirs, namespace):
        self.namespace, self.group = namespace, f"{namespace}.example.com"
        self.ours, self.theirs = ours.within(namespace), theirs.within(namespace)
        ours.create_namespace(namespace)
        theirs.create_namespace(namespace)

    def _compare(self, call, *arguments, ignore=(), **options):
        __tracebackhide__ = True
        ours, theirs = (
            getattr(getattr(self, side), call)(
                *_resolve(arguments, side), **_resolve(options, side)
            )
            for side in ("ours", "theirs")
        )
        if diff := difference(ours, theirs, ignore):
            failures = [
                f"{name} said: {reply.body[:1500].decode(errors='replace')}"
                for name, reply in (("kube-apiserver", theirs), ("apiplane", ours))
                if reply.status >= 400
            ]
            sent = f"{call} {arguments} {options}"[:3000]
            warnings = f"warnings: kube-apiserver {theirs.warnings}, apiplane {ours.warnings}"
            raise AssertionError(
                "\n".join([f"answers differ to {sent}", diff, *failures, warnings])
            )
        return Answers(ours, theirs)

    request = partialmethod(_compare, "request")
    get = partialmethod(_compare, "get")
    post = partialmethod(_compare, "post")
    put = partialmethod(_compare, "put")
    patch = partialmethod(_compare, "patch")
    delete = partialmethod(_compare, "delete")
    list = partialmethod(_compare, "list")
    create = partialmethod(_compare, "create")
    update = partialmethod(_compare, "update")
    apply = partialmethod(_compare, "apply")
    edit = partialmethod(_compare, "edit")

    def install_crd(self, crd, **options):
        answers = self._compare("install_crd", crd, **options)
        skip_settling(self.theirs, crd)
        return answers


def _resolve(value, side):
    if isinstance(value, PerServer):
        return getattr(value, side)
    if isinstance(value, dict):
        return {key: _resolve(item, side) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_resolve(item, side) for item in value]
    return value
