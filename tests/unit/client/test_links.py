import dataclasses

import pytest

from subagent.client import Run, SubagentError
from subagent.client.links import ExpiredLink, InvalidLink, Link, LinkSigner

KEY = "a key that is long enough"


def run(uid="1"):
    return Run(metadata={"namespace": "agents", "name": "a", "uid": uid}, spec={"prompt": "Work."})


def test_a_link_covers_its_run_and_no_namesake():
    url = LinkSigner(KEY).url("https://example.com/agents/", Link.to(run(), may_control=False))

    prefix, _, token = url.rpartition("/")
    link = LinkSigner(f"{KEY}\r\n").verify(token)

    assert prefix == "https://example.com/agents/link"
    assert link.covers(run())
    assert not link.covers(run(uid="2"))
    assert not link.may_control


def test_a_watch_only_signature_does_not_fit_a_controlling_link():
    signer, link = LinkSigner(KEY), Link.to(run(), may_control=False)
    payload = signer.sign(dataclasses.replace(link, may_control=True)).rpartition(".")[0]
    signature = signer.sign(link).rpartition(".")[2]

    with pytest.raises(InvalidLink):
        signer.verify(f"{payload}.{signature}")


@pytest.mark.parametrize(
    "token",
    ["", "é.ü", "\ud800", "a.b.c", LinkSigner("another " + KEY).sign(Link.to(run(), may_control=True))],
    ids=["empty", "accents", "surrogate", "nonsense", "another key"],
)
def test_what_this_key_did_not_sign_is_refused(token):
    with pytest.raises(InvalidLink, match="not valid"):
        LinkSigner(KEY).verify(token)


def test_a_link_expires():
    signer = LinkSigner(KEY)
    with pytest.raises(ExpiredLink, match="new one"):
        signer.verify(signer.sign(Link.to(run(), may_control=True, lifetime_seconds=0)))


def test_a_short_key_is_refused():
    with pytest.raises(SubagentError, match="SUBAGENT_LINK_KEY"):
        LinkSigner("short")
