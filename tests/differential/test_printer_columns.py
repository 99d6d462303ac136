"""The tables and field selectors of custom resources."""

from tests.support.manifests import widget, widget_crd

TABLE = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}
SPEC = {
    "text": "a<b",
    "whole": 3,
    "ratio": 2.75,
    "large": 12345678.5,
    "tiny": 0.00001,
    "on": True,
    "none": None,
    "map": {"b": "<", "a": [1, None]},
    "a.b/c": "dotted",
    "time": "2001-01-01T00:00:00Z",
    "empty": [],
    "list": [
        {"type": "Ready", "status": "True", "n": 1, "ok": False},
        {"type": "Synced)", "status": "False", "n": 2, "ok": True, "deep": {"leaf": "found"}},
    ],
}
PATHS = [
    *(".spec.", ".spec.missing", ".spec.text.deeper", ".spec.map", ".spec.map.a[1]"),
    *(r".spec.a\.b/c", ".spec['a.b/c']", r".spec['a\.b/c']", ".spec['whole','text']"),
    *(".spec.list[*].type", ".spec.list[1].n", ".spec.list[-1].n", ".spec.list[-1:].n"),
    *(".spec.list[2]", ".spec.list[0:5].n", ".spec.list[1,0].n", ".spec.list[::2].n"),
    *(".spec.list[].n", ".spec.list[::0]", ".spec.list[1:0]", ".spec.empty[0]", ".spec.map[*]"),
    *(".spec.list.*.n", "..leaf", ".spec..deep.leaf", ".spec.list[1].deep.*", ".spec.whole "),
    *(
        f".spec.list[?({condition})].status"
        for condition in (
            *('@.type=="Ready"', "@.type == 'Synced)'", '@.type!="Ready"', '@.type>"S"', "@.deep"),
            *("@.n>1", "@.n<=1", "@.n==1.0", '@.n=="1"', "@.ok==true", "@.ok<true", "@.n=1"),
            *("@.type==Ready", "@.n==@.n", '@.missing=="a"', '@.deep.leaf=="found"'),
        )
    ),
    ".spec.map[?(@.b)]",
]


def table(both, columns):
    named = [{"name": f"C{index}", **column} for index, column in enumerate(columns)]
    both.install_crd(widget_crd(both.group, additionalPrinterColumns=named))
    manifest = widget(both.group, "w", **SPEC)
    both.create(manifest).ok()
    return both.list(manifest, headers=TABLE).ok()["rows"][0]["cells"]


def test_paths(both):
    cells = table(both, [{"type": "string", "jsonPath": path} for path in PATHS])
    assert {"True", "False", "dotted", "found", None} <= set(cells)


def test_cell_types(both):
    kinds = ("string", "integer", "number", "boolean", "date")
    columns = [{"type": kind, "jsonPath": f".spec.{name}"} for kind in kinds for name in SPEC]
    columns[0] |= {"priority": 1, "format": "password"}
    assert "<invalid>" in table(both, columns)


def test_without_columns_the_age_is_shown(both):
    assert len(table(both, [])) == 2


def test_a_malformed_path_ends_the_table(both):
    paths = (".spec.text", '.spec["text"]', ".spec.whole")
    assert table(both, [{"type": "string", "jsonPath": path} for path in paths]) == ["w", "a<b"]


def test_selectable_fields(both):
    types = {"color": "string", "size": "integer", "on": "boolean", "other": "string"}
    spec = {"type": "object", "properties": {name: {"type": kind} for name, kind in types.items()}}
    selectable = [{"jsonPath": f".spec.{name}"} for name in ("color", "size", "on")]
    schema = {"type": "object", "properties": {"spec": spec}}
    both.install_crd(widget_crd(both.group, schema, selectableFields=selectable))
    both.create(widget(both.group, "full", color="red", size=10_000_000, on=True)).ok()
    both.create(bare := widget(both.group, "bare", on=False)).ok()

    def selected(selector):
        items = both.list(bare, fieldSelector=selector).ok()["items"]
        return [item["metadata"]["name"] for item in items]

    assert selected("spec.color=red,spec.size=10000000,spec.on=true") == ["full"]
    assert selected("spec.color=") == selected("spec.on=false") == ["bare"]
    assert selected("spec.size!=1,metadata.name!=bare") == ["full"]
    assert both.list(bare, fieldSelector="spec.other=a").status == 400
