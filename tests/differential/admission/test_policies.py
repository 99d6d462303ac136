"""ValidatingAdmissionPolicies decide alike on both servers."""

import pytest
import yaml

from tests.support.admission import binding, only, policy, rule
from tests.support.manifests import config_map, widget, widget_crd
from tests.support.servers import USER_TOKEN
from tests.support.waiting import eventually

CONFIG_MAPS = {"apiVersion": "v1", "kind": "ConfigMap"}


def agree(answers):
    """On the words, too."""
    assert answers.ours.json.get("message") == answers.theirs.json.get("message")
    assert answers.ours.warnings == answers.theirs.warnings
    return answers.status


def settled(both, obj, status):
    """kube-apiserver takes a moment to see parameters."""
    eventually(lambda: both.theirs.create(obj, dryRun="All").status == status)
    assert both.create(obj, dryRun="All").status == status


def test_messages_and_reasons(both, install):
    def unless(name, **fields):
        return {"expression": f"object.metadata.name != '{name}'", **fields}

    validations = [
        unless("plain"),
        unless("fixed", message=" not this ", reason="Forbidden"),
        unless("made", messageExpression="'not ' + request.name", reason="RequestEntityTooLarge"),
        unless("broken", messageExpression="'' + object.absent", message="instead"),
        unless("blank", messageExpression="' '"),
        unless("lines", messageExpression="'a\\nb'", message="one line"),
    ]
    install(policy(both.namespace, *validations), binding(both.namespace, both.namespace))
    names = ["fine", "plain", "fixed", "made", "broken", "blank", "lines"]
    codes = [agree(both.create(config_map(name))) for name in names]
    assert codes == [201, 422, 403, 413, 422, 422, 422]


def test_actions(both, install):
    warn, audit, unbound = (f"{both.namespace}-{each}" for each in "abc")
    install(
        *(policy(name, "false", "1 > 2") for name in (warn, audit, unbound)),
        binding(warn, both.namespace, ["Warn", "Audit"]),
        binding(audit, both.namespace, ["Audit"]),
        binding(f"{both.namespace}-without-policy", both.namespace),
    )
    created = both.create(config_map("a"))
    assert (agree(created), len(created.warnings)) == (201, 2)


EXPRESSIONS = [
    "object.data.x == '1' && oldObject == null",
    "object.absent == 1",
    "has(object.metadata.uid) && has(object.metadata.creationTimestamp)",
    "request.operation == 'CREATE' && request.dryRun && request.kind.kind == 'ConfigMap'",
    "request.resource.resource == 'configmaps' && request.requestResource.version == 'v1'",
    "request.subResource == ''",
    "request.options.kind == 'CreateOptions' && request.options.dryRun == ['All']",
    "'system:authenticated' in request.userInfo.groups",
    "namespaceObject.metadata.name == request.namespace",
    "namespaceObject.metadata.labels['absent'] == 'a'",
    "namespaceObject.status.phase == 'Active'",
    "variables.twice == 2 && variables.nothing == null && has(variables.one)",
    "variables.broken == 1",
    "variables.broken == 1 || variables.one == 1",
    "[variables.one, 2].all(n, n <= variables.twice)",
    "variables.may1 && variables.may2 && variables.may3 || true",
    "authorizer.requestResource.check('create').allowed()",
    "authorizer.requestResource.check('delete').allowed()",
    "authorizer.requestResource.check('create').reason().contains('RoleBinding')",
    "authorizer.requestResource.subresource('status').check('create').allowed()",
    "authorizer.requestResource.labelSelector('a=b').fieldSelector('(').check('create').allowed()",
    "authorizer.group('').resource('configmaps').check('create').allowed()",
    "authorizer.group('').resource('configmaps').namespace(request.namespace).name('a')"
    ".check('create').allowed()",
    "!authorizer.group('').resource(' ').check('get').errored()",
    "authorizer.path('/healthz').check('get').allowed()",
    "authorizer.path('/metrics').check('get').error() == ''",
    "authorizer.serviceAccount(request.namespace, 'robot').group('').resource('configmaps')"
    ".namespace(request.namespace).check('create').allowed()",
    "authorizer.serviceAccount('Bad', 'robot').path('/healthz').check('get').allowed()",
    "['a', 'b', 'c'].all(verb, !authorizer.path('/x').check(verb).allowed())",
]
VARIABLES = {
    "one": "1",
    "twice": "variables.one * 2",
    "nothing": "oldObject",
    "broken": "object.absent",
    **{f"may{n}": "!authorizer.path('/x').check('get').allowed()" for n in (1, 2, 3)},
}


@pytest.mark.parametrize("failure_policy", ["Fail", "Ignore"])
def test_expressions(both, install, failure_policy):
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "creator"}}
    grant = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create"]}
    both.create(rbac | {"kind": "Role", "rules": [grant]}).ok()
    subjects = [{"kind": "Group", "name": "system:authenticated"}]
    subjects.append({"kind": "ServiceAccount", "name": "robot"})
    role = {"kind": "Role", "name": "creator"}
    both.create(rbac | {"kind": "RoleBinding", "roleRef": role, "subjects": subjects}).ok()
    checks = [f"request.name != 'e{n}' ? true : {text}" for n, text in enumerate(EXPRESSIONS)]
    variables = [{"name": name, "expression": text} for name, text in VARIABLES.items()]
    install(
        policy(both.namespace, *checks, variables=variables, failurePolicy=failure_policy),
        binding(both.namespace, both.namespace),
    )
    ours, theirs = (api.with_token(USER_TOKEN) for api in (both.ours, both.theirs))
    eventually(lambda: theirs.create(config_map("a"), dryRun="All").ok())
    codes = [
        {
            text: api.create(config_map(f"e{n}", x="1"), dryRun="All").status
            for n, text in enumerate(EXPRESSIONS)
        }
        for api in (ours, theirs)
    ]
    assert codes[0] == codes[1]
    assert set(codes[0].values()) == {201, 422}


@pytest.mark.parametrize(
    "validation",
    [
        {"expression": "authorizer.check('get').allowed()"},
        {"expression": "authorizer.path('/').name('a').check('get').allowed()"},
        {"expression": "authorizer.requestResource.check('get')"},
        {"expression": "authorizer.other == 1"},
        {"expression": "params.limit > 1"},
        {"expression": "variables.absent"},
        {"expression": "true", "messageExpression": "authorizer.path('/').check('get').reason()"},
        {
            "expression": "true",
            "messageExpression": "authorizer.requestResource.check('').reason()",
        },
    ],
)
def test_what_does_not_compile_is_refused(both, validation):
    assert both.create(policy(both.namespace, validation), dryRun="All").status == 422


def test_matching(both, install):
    rules = [
        rule("configmaps", operations=["UPDATE", "DELETE"]),
        rule("configmaps", operations=["CREATE"], resourceNames=["named"]),
    ]
    conditions = [
        {"name": "a", "expression": "request.name != 'spared'"},
        {"name": "b", "expression": "request.name != 'broken' || object.absent == 1"},
    ]
    resources = only(both.namespace) | {
        "excludeResourceRules": [rule("configmaps", resourceNames=["excluded"])],
        "objectSelector": {"matchExpressions": [{"key": "free", "operator": "DoesNotExist"}]},
    }
    install(
        policy(both.namespace, "false", rules=rules, matchConditions=conditions),
        binding(both.namespace, both.namespace, matchResources=resources),
    )
    assert agree(both.create(config_map("named"))) == 422
    free = config_map("free") | {"metadata": {"name": "free", "labels": {"free": "yes"}}}
    objects = [free, *map(config_map, ("spared", "excluded", "broken", "other"))]
    codes = [(both.create(o).status, both.update(o).status, both.delete(o).status) for o in objects]
    assert codes == [(201, 200, 200)] * 3 + [(201, 422, 422)] * 2


def test_parameters(both, install):
    references = {
        "named": {"name": "limit"},
        "selected": {"selector": {"matchLabels": {"is": "limit"}}},
        "elsewhere": {"name": "limit", "namespace": "default"},
        "optional": {"name": "absent", "parameterNotFoundAction": "Allow"},
        "none": None,
    }
    bindings = [
        binding(
            f"{both.namespace}-{name}",
            both.namespace,
            policyName=both.namespace,
            paramRef=reference and {"parameterNotFoundAction": "Deny", **reference},
            matchResources=only(both.namespace)
            | {"resourceRules": [rule("configmaps", resourceNames=[name])]},
        )
        for name, reference in references.items()
    ]
    check = "params == null || params.kind == 'ConfigMap' && object.data.n <= params.data.n"
    install(policy(both.namespace, check, paramKind=CONFIG_MAPS), *bindings)
    settled(both, config_map("optional", n="9"), 201)
    assert agree(both.create(config_map("named", n="1"))) == 422
    for name, limit in (("limit", "5"), ("lower", "3")):
        meta = {"name": name, "labels": {"is": "limit"}}
        both.create(config_map(name, n=limit) | {"metadata": meta}).ok()
    for name, n, status in [
        ("named", "4", 201),
        ("named", "6", 422),
        ("selected", "4", 422),
        ("selected", "3", 201),
        ("elsewhere", "1", 422),
        ("none", "9", 201),
    ]:
        settled(both, config_map(name, n=n), status)


@pytest.mark.parametrize(("failure_policy", "status"), [("Fail", 422), ("Ignore", 201)])
@pytest.mark.parametrize(
    "spec",
    [
        {"paramKind": {"apiVersion": "absent.example.com/v1", "kind": "Absent"}},
        {"paramKind": {"apiVersion": "v1", "kind": "Namespace"}},
        {"auditAnnotations": [{"key": "a", "valueExpression": "'' + object.absent"}]},
    ],
)
def test_faults_deny_even_under_a_binding_that_warns(both, install, spec, failure_policy, status):
    faulty = policy(both.namespace, "true", failurePolicy=failure_policy, **spec)
    faulty["spec"]["matchConstraints"] |= only(both.namespace)
    reference = {"name": "a", "namespace": "default", "parameterNotFoundAction": "Allow"}
    install(faulty, binding(both.namespace, both.namespace, ["Warn"], paramRef=reference))
    assert both.create(config_map("a")).status == status


def test_a_policy_sees_the_version_that_it_names(both, install):
    crd = widget_crd(both.group)
    crd["spec"]["versions"].append(crd["spec"]["versions"][0] | {"name": "v2", "storage": False})
    both.install_crd(crd)
    said = "object.apiVersion + ' ' + request.kind.version + ' ' + request.requestKind.version"
    check = {"expression": "false", "messageExpression": said}
    rules = [rule("widgets", groups=[both.group], versions=["v2"])]
    install(policy(both.namespace, check, rules=rules), binding(both.namespace, both.namespace))
    refused = both.create(widget(both.group, "a"))
    agree(refused)
    assert refused.json["message"].endswith("/v2 v2 v1")


@pytest.mark.parametrize(
    ("example", "statuses"),
    [("basic-example-policy", [201, 422]), ("typechecking", [422, 422])],
)
def test_examples_of_the_documentation(both, install, corpus, example, statuses):
    def load(name):
        path = corpus / "builtin" / "valid" / f"website__validatingadmissionpolicy__{name}.yaml"
        return yaml.safe_load(path.read_text())

    judge, bound = load(example), load("basic-example-binding")
    bound["spec"]["policyName"] = judge["metadata"]["name"]
    both.patch(
        f"/api/v1/namespaces/{both.namespace}", {"metadata": {"labels": {"environment": "test"}}}
    )
    install(judge, bound)
    template = {
        "metadata": {"labels": {"a": "b"}},
        "spec": {"containers": [{"name": "main", "image": "parrot"}]},
    }
    for replicas, status in zip((5, 6), statuses, strict=True):
        spec = {"replicas": replicas, "selector": {"matchLabels": {"a": "b"}}, "template": template}
        head = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "d"}}
        settled(both, head | {"spec": spec}, status)
