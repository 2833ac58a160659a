import base64

import pytest
import yaml

import subagent
from hack import settings
from hack.shell import Failure, run
from subagent.api import labels
from subagent.api.profile import Profile
from subagent.cli.main import cli

EVERYTHING = {
    "gateway": {
        "allowedHosts": ["*"],
        "allowedOrigins": ["https://chat.example.com"],
        "auth": False,
        "requireUser": True,
        "allowCallerKeys": True,
        "profile": "team",
        "chatClaim": "chats",
        "watchOnlyLinks": True,
        "defaultBudgetUSD": 2.5,
        "defaultTTLSeconds": 0,
        "maxRunsPerOwner": 3,
        "linkLifetimeSeconds": 2_592_000,
        "webhooks": {
            "enabled": True,
            "host": "GitHub",
            "url": "https://github.com/team",
            "existingSecret": "webhook",
            "users": ["reviewer[bot]"],
            "maxRounds": 3,
            "quietSeconds": 0,
        },
        "ingress": {"enabled": True, "host": "mcp.example.com"},
    },
    "dashboard": {"ingress": {"enabled": True, "host": "agents.example.com", "tlsSecretName": "tls"}},
    "monitoring": {name: {"enabled": True} for name in ("serviceMonitor", "alerts", "grafanaDashboard")},
    "clusterWide": True,
}


def test_the_chart_lints_and_has_the_packages_version():
    chart = yaml.safe_load((settings.CHART / "Chart.yaml").read_text())

    run("helm", "lint", "--strict", settings.CHART)
    assert chart["version"] == chart["appVersion"] == subagent.__version__


def test_a_packaged_chart_carries_the_crds_where_helm_never_deletes_them(render, tmp_path):
    run("helm", "package", settings.CHART, "--destination", tmp_path)
    packaged = list(filter(None, yaml.safe_load_all(run("helm", "show", "crds", *tmp_path.glob("*.tgz")))))

    assert packaged == [yaml.safe_load(path.read_text()) for path in sorted(settings.ROOT.glob("crds/*"))]
    assert not render().all("CustomResourceDefinition")


def test_uninstalling_keeps_the_namespaces_and_so_the_runs(render):
    [namespace] = render().all("Namespace")

    assert namespace["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    assert not render(createNamespaces=False).all("Namespace")


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
@pytest.mark.parametrize("component", ["operator", "archive", "gateway", "dashboard"])
def test_each_command_accepts_the_arguments_that_the_chart_gives_it(render, component, values):
    name, *arguments = render(**values).container(component)["args"]

    context = cli.get_command(None, name).make_context(name, arguments)

    assert (name, context.params["port"]) == (component, 8080)


def test_gateway_numbers_keep_their_zeros_and_their_digits(render):
    arguments = set(render(**EVERYTHING).container("gateway")["args"])

    assert {"--default-ttl-seconds=0", "--link-lifetime-seconds=2592000"} <= arguments
    assert not any("ttl" in argument for argument in render().container("gateway")["args"])


@pytest.mark.parametrize(
    ("cache", "size", "days"),
    [({}, "4Gi", 7), ({"maxSize": 0}, "0", 7), ({"maxSize": "0", "maxAgeDays": 1_000_000}, "0", 1_000_000)],
)
def test_the_archive_gets_the_caches_limits(render, cache, size, days):
    arguments = set(render(archive={"cache": cache}).container("archive")["args"])

    assert {f"--cache-max-size={size}", f"--cache-max-age-days={days}"} <= arguments


def test_a_profiles_description_reaches_the_gateway_as_text(render):
    offered = [{"name": "codex", "description": 'Costs $5: "more" than $(MCP_API_KEY).\n'}]

    arguments = render(gateway={"profiles": offered}).container("gateway")["args"]

    assert '--offer-profile=codex=Costs $$5: "more" than $$(MCP_API_KEY).\n' in arguments


@pytest.mark.parametrize(
    ("offered", "cause"),
    [
        ([{"name": "codex"}], "description"),
        ([{"name": "codex", "description": " "}], "description"),
        ([{"name": "", "description": "A"}], "name"),
        ([{"name": "codex", "description": "A"}] * 2, "codex is listed twice"),
    ],
)
def test_a_profile_on_offer_has_one_name_and_a_description(render, offered, cause):
    with pytest.raises(Failure, match=cause):
        render(gateway={"profiles": offered})


def test_the_gateway_answers_to_its_services_names_and_its_ingress(render):
    arguments = render(**EVERYTHING).container("gateway")["args"]
    hosts = {each.removeprefix("--allowed-host=") for each in arguments}

    assert {"subagent-gateway", "subagent-gateway.subagent-system.svc.cluster.local"} <= hosts
    assert "mcp.example.com" in hosts


def test_links_point_at_the_dashboards_ingress_and_both_sides_share_one_key(render):
    chart = render(**EVERYTHING)

    assert "--dashboard-url=https://agents.example.com" in chart.container("gateway")["args"]
    assert "--dashboard-url=https://agents.example.com" in chart.container("operator")["args"]
    assert not any("dashboard" in argument for argument in render().container("operator")["args"])
    assert chart.env("dashboard")["SUBAGENT_DASHBOARD_URL"]["value"] == "https://agents.example.com"
    assert chart.env("gateway")["SUBAGENT_LINK_KEY"] == chart.env("dashboard")["SUBAGENT_LINK_KEY"]


@pytest.mark.parametrize(("shown", "warned"), [("", False), ("a", False), ("b", True)])
def test_the_notes_warn_of_links_to_a_namespace_that_the_dashboard_does_not_show(shown, warned):
    values = f"--set=namespaces={{a,b}},dashboard.namespace={shown},dashboard.url=https://agents.example.com"

    notes = run("helm", "install", "subagent", settings.CHART, "--dry-run=client", values)

    assert ("links will not open" in notes) is warned


def test_generated_keys_are_long_and_never_the_same(render):
    keys = [
        base64.b64decode(value)
        for release in ("subagent", "other")
        for value in render(release).one("Secret", f"{release}-keys")["data"].values()
    ]

    assert len(set(keys)) == 6
    assert min(map(len, keys)) >= 32


def test_an_existing_secret_takes_the_place_of_generated_keys(render):
    chart = render(keys={"existingSecret": "mine"})

    assert not chart.all("Secret")
    assert chart.env("gateway")["MCP_API_KEY"]["valueFrom"]["secretKeyRef"]["name"] == "mine"


def test_an_extra_variable_replaces_the_charts_own(render):
    timeout = {"name": "SUB_AGENT_TIMEOUT", "value": "600"}
    variables = render(gateway={"extraEnv": [timeout]}).container("gateway")["env"]

    assert [each["name"] for each in variables] == ["MCP_API_KEY", "SUB_AGENT_TIMEOUT"]
    assert variables[-1] == timeout


def test_the_profile_passes_through_as_text_into_each_namespace(render):
    spec = {"appendSystemPrompt": 'Say "{{ .x }}": é\n---\nkind: $(y)', "maxConcurrentRuns": 0}
    chart = render(namespaces=["a", "123"], image={"tag": "7"}, profile={"spec": spec})
    profiles = chart.all(Profile.KIND)

    assert {Profile.model_validate(each).namespace for each in profiles} == {"a", "123"}
    assert profiles[0]["spec"] == {**spec, "image": "localhost/subagent-sandbox:7", "git": {"push": "Branch"}}


def test_the_operator_admits_no_sandbox(render):
    policy = render().one("NetworkPolicy", "subagent-operator")["spec"]
    [[peer]] = [rule["from"] for rule in policy["ingress"]]

    assert (
        policy["podSelector"]["matchLabels"].items() <= render().pod("operator")["metadata"]["labels"].items()
    )
    assert peer["podSelector"]["matchExpressions"] == [
        {"key": labels.MANAGED_BY, "operator": "NotIn", "values": [labels.OPERATOR_NAME]}
    ]


def test_only_a_replicated_component_has_a_disruption_budget(render):
    budgets = {each["metadata"]["name"] for each in render().all("PodDisruptionBudget")}

    assert budgets == {"subagent-operator", "subagent-gateway"}


def test_pod_labels_cannot_detach_a_pod_from_its_service(render):
    pod_labels = {"app.kubernetes.io/component": "other", "team": "a"}
    found = render(operator={"podLabels": pod_labels}).pod("operator")["metadata"]["labels"]

    assert (found["app.kubernetes.io/component"], found["team"]) == ("operator", "a")


def test_the_longest_release_name_gives_valid_distinct_names(render):
    chart = render("r" * 53, **EVERYTHING)
    names = [(each["kind"], each["metadata"]["name"]) for each in chart]

    assert len(set(names)) == len(names)
    assert max(len(name) for _, name in names) <= 63


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"namespace": "agents"}, "namespace"),
        ({"namespaces": []}, "namespace"),
        ({"namespaces": ["Agents"]}, "namespaces"),
        ({"namespaces": ["agents", "subagent-system"]}, "namespaces: .* holds the release's keys"),
        ({"operator": {"replica": 3}}, "replica"),
        ({"archive": {"cache": {"maxSize": "4 GB"}}}, "maxSize"),
        ({"gateway": {"namespace": "elsewhere"}}, "namespace: the operator does not watch"),
        ({"gateway": {"ingress": {"enabled": True}}}, "gateway.ingress.host"),
        ({"dashboard": {"url": "https://example.com/agents"}}, "dashboard.url"),
        ({"profile": {"spec": {"baseUrl": "http://llm"}}}, "profile.spec.baseUrl"),
    ],
)
def test_a_wrong_value_is_refused_by_name(render, values, named):
    with pytest.raises(Failure, match=f"(?s)Error: .*{named}"):
        render(**values)


@pytest.mark.parametrize("component", ["operator", "archive", "gateway", "dashboard"])
def test_each_server_listens_on_ipv6_too(render, component):
    rendered = render(gateway={"enabled": True}, dashboard={"enabled": True})
    assert "--host=::" in rendered.container(component)["args"]
