"""What the agent and its sandbox say stays data: in pages, in Markdown and in downloads."""

import io
import json
import tarfile

import aiohttp
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from subagent.dashboard import downloads, markup
from subagent.dashboard.context import SERVICES
from subagent.wire.reports import MAX_FILES
from tests.unit.client.fake_api import eventually
from tests.unit.dashboard.views import MARKUP, elements

BASE = "/runs/agents/first"


def tar_of(name, content=b"", **fields):
    member, buffer = tarfile.TarInfo(name), io.BytesIO()
    member.size = len(content)
    for field, value in fields.items():
        setattr(member, field, value)
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize(
    "path", ["/", BASE, f"{BASE}/conversation", f"{BASE}/terminal", f"{BASE}/changes", f"{BASE}/files"]
)
async def test_every_page_shows_a_runs_words_as_text(user, cluster, path):
    cluster.outputs["diff"] = f"diff --git a/x b/{MARKUP}\n@@ -0,0 +1 @@\n+{MARKUP}\n".encode()
    cluster.outputs["folder"] = json.dumps([{"path": "x", "kind": "symlink", "link": MARKUP}]).encode()
    cluster.put(
        "first",
        spec={"prompt": MARKUP, "requester": {"user": MARKUP}},
        phase="Failed",
        **dict.fromkeys(["summary", "message", "reason", "activity", "sessionId"], MARKUP),
        git={"branch": MARKUP, "commit": MARKUP},
        recentActions=[{"time": "2026-01-01T00:00:00Z", "text": MARKUP}],
    )
    response = await user.get(path, params={"q": "script"})
    page = await response.text()
    assert response.status == 200 and "&lt;script&gt;alert(1)" in page
    loaded = [attributes.get("src", "") for tag, attributes in elements(page) if tag in ("script", "img")]
    assert all(source.startswith("/static/") for source in loaded)
    assert "default-src 'none'; script-src 'self';" in response.headers["Content-Security-Policy"]


PIECES = ["[a](", "![a](", "[a]: ", "[a]", "<", ">", ")", "\n\n", "```", "# ", '"', " onload=x ", MARKUP]
ADDRESSES = ["javascript:x", "JaVa&#83;cript:x", "data:image/png,x", "//x", "/logout", "https://x/y.png"]


@settings(deadline=None, derandomize=True, database=None)
@example("[a]()")
@given(st.lists(st.sampled_from(PIECES + ADDRESSES)).map("".join))
def test_markdown_runs_nothing_loads_nothing_and_links_only_outward(text):
    for tag, attributes in elements(markup.markdown(text)):
        assert tag in {"p", "a", "br", "pre", "code", "h3", "h4", "h5", "h6", "blockquote"}
        assert set(attributes) <= {"href", "rel", "target", "title", "class"}
        if "href" in attributes:
            assert attributes["href"].startswith("https://") and "noreferrer" in attributes["rel"]


def test_markdown_is_formatted():
    html = markup.markdown("# Done\n\n**Two** files: ![chart](https://x/y.png)\n\n| n |\n|--:|\n| 1 |")
    assert "<h3>Done</h3>" in html and "<strong>Two</strong>" in html
    assert 'href="https://x/y.png"' in html and '<td class="align-right">1</td>' in html


@pytest.mark.parametrize("quote", ["", "> "])
def test_sparse_tables_cannot_ask_for_more_cells_than_they_have_bytes(quote):
    lines = ["|a" * 250 + "|", "|-" * 250 + "|", *["a"] * 250]
    text = ("".join(f"{quote}{line}\n" for line in lines) + "\n") * 3
    assert len(markup.markdown(text)) < 10 * len(text)


def test_a_reference_cannot_multiply_its_address():
    text = f"[a]: https://x/{'y' * 10_000}\n\n" + "[a] " * 2000
    assert len(markup.markdown(text)) < 10 * len(text)


@pytest.mark.parametrize("content", [b"", b"<script>", bytes(range(256)) * 999], ids=len)
async def test_a_file_is_only_ever_an_attachment(user, cluster, content):
    cluster.outputs["archive"] = tar_of("é" * 200, content)
    response = await user.get(f"{BASE}/files/download", params={"path": 'docs/é "a"\r\n.html'})
    assert await response.read() == content
    assert response.content_type == "application/octet-stream"
    assert response.content_disposition.type == "attachment"
    assert response.content_disposition.filename == 'é "a"\r\n.html'
    assert response.headers["X-Content-Type-Options"] == "nosniff"


@pytest.mark.parametrize(
    "tar", [b"", b"no tar" * 200, tar_of("a", type=tarfile.SYMTYPE, linkname="b")], ids=len
)
async def test_what_is_not_a_file_is_explained(user, cluster, tar):
    cluster.outputs["archive"] = tar
    response = await user.get(f"{BASE}/files/download?path=a")
    assert (response.status, response.content_type) == (502, "text/html")


async def test_half_a_file_does_not_pass_for_a_whole_one(user, cluster):
    cluster.outputs["archive"] = tar_of("a", b"x" * 100_000)[:60_000]
    with pytest.raises(aiohttp.ClientError):
        await (await user.get(f"{BASE}/files/download?path=a")).read()


@pytest.mark.parametrize("path", ["/home/agent", "a/../../home", ".subagent", "./.subagent/a", "a\0"])
async def test_only_the_workspace_can_be_downloaded(stranger, cluster, link, path):
    for route in ("/download", "/archive", ""):
        assert (await stranger.get(f"{link()}/files{route}", params={"path": path})).status == 400
    assert not cluster.commands


async def test_a_list_of_files_that_was_cut_says_so(user, cluster):
    cluster.outputs["files"] = json.dumps([{"path": f"a/{n}", "size": 1} for n in range(MAX_FILES)]).encode()
    assert "too many files" in await (await user.get(f"{BASE}/files")).text()


async def test_an_oversized_diff_is_refused(user, cluster):
    cluster.put("first", spec={"workspace": {"git": {"url": "https://git.example.com/a"}}})
    cluster.outputs["diff"] = b"x" * 9 * 2**20
    assert "8 MiB" in await (await user.get(f"{BASE}/changes")).text()


async def test_an_earlier_sandboxs_files_are_shown_a_folder_at_a_time(user, cluster):
    paths = ["top.txt", "src/a.py", "src/deep/b.py", "srcs/c.py"]
    cluster.outputs["files"] = json.dumps([{"path": path, "size": 1} for path in paths]).encode()
    page = await (await user.get(f"{BASE}/files?path=src")).text()
    links = [each["href"] for tag, each in elements(page) if tag == "a" and "line" in each.get("class", "")]
    assert links == [f"{BASE}/files?path=src%2Fdeep", f"{BASE}/files/download?path=src%2Fa.py"]


async def test_a_resuming_run_shows_its_inherited_servers_and_their_trouble(user, cluster):
    trouble = {
        "type": "MCPServersReady",
        "status": "False",
        "reason": "Unavailable",
        "message": "It refused.",
    }
    conditions = [trouble | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]
    cluster.put("first", inherited={"mcpServers": ["docs", "wiki"]}, conditions=conditions)

    page = await (await user.get(BASE)).text()

    assert "<dd>docs, wiki</dd>" in page and "It refused." in page


async def test_the_pod_gives_the_whole_answer_until_the_archive_has_it(user, cluster):
    cluster.put("first", phase="Succeeded", summary="The", summaryTruncated=True)
    cluster.outputs["answer"] = b"The whole answer."
    assert await (await user.get(f"{BASE}/answer")).read() == b"The whole answer."


async def test_a_sandbox_that_has_gone_is_explained(user, cluster):
    cluster.put("first", phase="Succeeded", attachCommand=None)
    for path in ("changes", "changes/patch", "files", "files/archive"):
        page = await (await user.get(f"{BASE}/{path}")).text()
        assert "no sandbox, and no record in the archive" in page and "keepAliveSeconds" not in page


async def test_unread_downloads_hold_up_no_page_and_give_up_their_places(app, user, cluster, monkeypatch):
    cluster.outputs |= {"archive": bytes(64 * 2**20), "folder": b"[]"}
    unread = [await user.get(f"{BASE}/files/archive") for _ in range(3)]
    assert (await user.get(f"{BASE}/files/archive")).status == 429
    assert (await user.get(f"{BASE}/files")).status == 200
    for response in unread:
        response.close()
    await eventually(lambda: not app[SERVICES].downloads._held)

    monkeypatch.setattr(downloads, "STALL_SECONDS", 0.05)
    response = await user.get(f"{BASE}/files/archive")
    await eventually(lambda: not app[SERVICES].downloads._held)
    with pytest.raises(aiohttp.ClientError):
        await response.read()
