"""Runs that are held up or unreadable."""

from tests.unit.client.states import each_hold_up, each_unreadable
from tests.unit.dashboard.views import BASE, views_of_odd


@each_hold_up
async def test_every_view_says_what_holds_a_run_up(user, cluster, status):
    cluster.put("odd", **status)

    for view in await views_of_odd(user):
        assert status["message"] in view


@each_unreadable
async def test_an_unreadable_run_is_named_as_such_and_can_be_killed(user, cluster, parts, field):
    cluster.put("odd", spec=parts.get("spec"), **parts.get("status", {}))

    views = await views_of_odd(user)
    for view in views:
        assert ">Unreadable<" in view
        assert field in view
        assert (">Unknown<" in view) == (field == "status.phase")
    assert "Task of first" in views[0]
    assert (await user.post(f"{BASE}/kill")).ok
    assert cluster.cancelled == ["odd"]
