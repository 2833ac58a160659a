"""Options and ordering, which pytest takes only from the top folder, and what every kind of test uses."""

import gc
import ssl

import pytest

# So that a failed assertion there shows its values.
pytest.register_assert_rewrite("tests.cluster.harness.resuming")


def pytest_addoption(parser):
    parser.addoption(
        "--local-operator",
        action="store_true",
        help="run cluster tests against `subagent operator` from the work tree, not the chart's",
    )
    parser.addoption("--soak-seed", type=int, default=1, help="decides the soak's faults")
    parser.addoption("--soak-real", type=int, default=8, help="the soak's real runs: 4 to 2,000")
    parser.addoption("--soak-simulated", type=int, default=40, help="the soak's simulated runs")
    parser.addoption(
        "--soak-crowded", action="store_true", help="start all simulated runs before the first real one"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `--dist loadgroup`, one worker runs a whole file, and one all the disruptive tests."""
    items.sort(key=_stage)
    for item in items:
        group = "disruptive" if item.get_closest_marker("disruptive") else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


def _stage(item):
    """The unit tests need no cluster, so they fill the time in which a disruptive test has it alone."""
    if "known_cluster" not in item.fixturenames:
        return 3
    if item.get_closest_marker("disruptive"):
        return 2
    return 0 if item.get_closest_marker("long") else 1


@pytest.fixture
def audit_lines(caplog):
    """`audit_lines("action", "user")` gives those fields of each audit line of this process so far."""
    caplog.set_level("INFO", "subagent.audit")
    return lambda *fields: [
        tuple(vars(each).get(name) for name in fields)
        for each in caplog.records
        if each.name == "subagent.audit"
    ]


@pytest.fixture
def no_collector():
    """Objects in a reference cycle then stay, as they do for long in a process with a large cache."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def strict_tls(monkeypatch):
    """Makes TLS contexts as Python 3.13 does, which refuse a certificate that strays from RFC 5280."""
    create = ssl.create_default_context

    def create_strict(*arguments, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", create_strict)
