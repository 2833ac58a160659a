"""What the pages say about pushes and pull requests."""

import pytest

from tests.unit.client import deliveries as given
from tests.unit.dashboard.views import BASE, views_of_odd

PATCH, FILES = f'href="{BASE}/changes/patch"', "Get the files"


@pytest.mark.parametrize(
    ("parts", "in_row", "on_page", "ways"),
    [
        ([given.OPENED], f'href="{given.URL}"', f">{given.URL}</a>", []),
        ([given.UNCHANGED], ">No change<", "No change, so no pull request.", []),
        ([given.PUSHED, given.INCOMPLETE], "Done.", given.GAPS, []),
        ([given.UNPUSHED, given.SEALED], ">Not pushed<", "was not pushed", [PATCH]),
        ([given.UNPUSHED, given.WITHOUT_PATCH], ">Not pushed<", "was not pushed", [FILES]),
        ([given.UNPUSHED], ">Not pushed<", "the archive has nothing", []),
        ([given.REFUSED, given.UNPUSHED, given.POD], ">Delivery failed<", given.REFUSAL, [PATCH]),
        ([given.NESTED, given.SEALED], ">Work left out<", "nor the branch: vendor/lib", [FILES]),
    ],
)
async def test_the_list_and_the_page_tell_the_delivery(user, cluster, parts, in_row, on_page, ways):
    cluster.put("odd", spec=given.SPEC, **given.ended(*parts))

    views = await views_of_odd(user)
    for row, page in (views[:2], views[2:]):
        assert in_row in row
        assert on_page in page
        assert [way for way in (PATCH, FILES) if way in page] == ways


async def test_the_hosts_and_the_sandboxs_words_stay_text(user, cluster):
    hostile = [
        {"pullRequest": {"url": given.HOSTILE_URL, "number": 7}},
        given.git(leftOut=["<img/src=x>"]),
        given.condition("WorkspaceComplete", "False", "Incomplete", "<img/src=x>"),
    ]
    cluster.put("odd", spec=given.SPEC, **given.ended(*hostile))

    for view in await views_of_odd(user):
        assert 'href="https://git.example.com/7%22%3E%3Cimg' in view
        assert "<img/" not in view


async def test_a_link_that_is_not_http_is_never_shown(user, cluster):
    cluster.put("odd", **given.ended({"pullRequest": {"url": "javascript:alert(1)", "number": 7}}))

    for view in await views_of_odd(user):
        assert "javascript:" not in view


@pytest.mark.parametrize(
    ("status", "tag"),
    [
        (given.SETTING_UP, "Setting up"),
        (given.DELIVERING, "Delivering"),
        (given.DELIVERING_LATE, "Delivering"),
    ],
)
async def test_setting_up_and_delivering_have_a_tag_and_no_stale_activity(user, cluster, status, tag):
    cluster.put("odd", **status)

    for view in await views_of_odd(user):
        assert f'<span class="tag">{tag}</span>' in view
        assert status["message"] in view
        assert "Bash: make" not in view
