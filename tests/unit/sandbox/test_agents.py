import pytest

from subagent.sandbox.settings import InvalidSpec, resolve
from tests.unit.sandbox.objects import profile, run

CODEX = {"agent": "codex", "defaults": {"model": "coder"}}


@pytest.mark.parametrize(
    ("changes", "spec", "cure"),
    [
        ({"credentialsMode": "Env"}, {}, "Remove its credentialsMode"),
        ({"baseURL": "https://api.anthropic.com"}, {}, "serves the Responses API"),
        ({"defaults": {}}, {}, "Set its defaults.model"),
        ({}, {"maxBudgetUSD": 1}, "add coder to the profile's prices"),
    ],
)
def test_what_an_agent_cannot_do_is_refused_with_its_cure(changes, spec, cure):
    with pytest.raises(InvalidSpec, match=cure):
        resolve(run(**spec), profile(**CODEX | changes))


def test_an_alias_with_no_id_means_the_profiles_model():
    chosen = profile(**CODEX, models={"opus": "large"})
    assert [resolve(run(model=name), chosen).model for name in ("haiku", "opus", "other")] == [
        "coder",
        "opus",
        "other",
    ]


def test_status_names_only_an_agent_that_the_first_release_lacked():
    assert [resolve(run(), each).agent for each in (profile(), profile(**CODEX))] == [None, "codex"]
