"""`cp` writes nothing outside its target, whatever the archive holds."""

import io
import os
import posixpath
import tarfile
import tempfile
from pathlib import Path

import click
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from subagent.cli.collecting import within_workspace
from subagent.cli.unpack import unpack

FILE, FOLDER, LINK, HARD = tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE


def archive(*entries):
    """An entry is a name, a type, and a file's text or a link's target."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as tar:
        for name, kind, value in entries:
            member = tarfile.TarInfo(name)
            member.type, member.mode = kind, 0o4755 if name.endswith(".sh") else 0o644
            member.size, member.linkname = (len(value), "") if kind == FILE else (0, value)
            tar.addfile(member, io.BytesIO(value.encode()))
    data.seek(0)
    return data


def copy(source, destination, *entries, limit=10_000, with_git=False):
    if source == ".":
        entries = [
            (
                posixpath.join("workspace", name),
                kind,
                posixpath.join("workspace", value) if kind == HARD else value,
            )
            for name, kind, value in entries
        ]
    return unpack(archive(*entries), source, destination, limit=limit, with_git=with_git)


def tree(root):
    return {
        str(path.relative_to(root)): f"-> {path.readlink()}" if path.is_symlink() else path.read_text()
        for path in root.rglob("*")
        if path.is_symlink() or not path.is_dir()
    }


@pytest.mark.parametrize(
    ("source", "entries", "destination", "expected"),
    [
        ("a/r.md", [("r.md", FILE, "x")], ".", {"r.md": "x"}),
        ("a/r.md", [("r.md", FILE, "x")], "new.md", {"new.md": "x"}),
        ("src", [("src", FOLDER, ""), ("src/a", FILE, "x")], ".", {"src/a": "x"}),
        ("src", [("src", FOLDER, ""), ("src/a", FILE, "x")], "new", {"new/a": "x"}),
        (".", [(".", FOLDER, ""), ("./a", FILE, "x")], ".", {"a": "x"}),
        (".", [("./a", FILE, "x")], "new", {"new/a": "x"}),
    ],
)
def test_it_copies_as_cp_does(tmp_path, source, entries, destination, expected):
    assert not copy(source, tmp_path / destination, *entries).skipped
    assert tree(tmp_path) == expected


def test_inner_links_and_the_executable_bit_survive_but_setuid_does_not(tmp_path):
    copy(".", tmp_path, ("é.sh", FILE, "x"), ("bin/run", LINK, "../é.sh"), ("twin", HARD, "é.sh"))
    assert tree(tmp_path) == {"é.sh": "x", "bin/run": "-> ../é.sh", "twin": "x"}
    assert (tmp_path / "é.sh").stat().st_mode & 0o7100 == 0o100


def test_only_what_was_asked_for_arrives(tmp_path):
    copied = copy(
        "r.md", tmp_path, ("r.md", FILE, "x"), (".bashrc", FILE, "evil"), ("pipe", tarfile.FIFOTYPE, "")
    )
    assert tree(tmp_path) == {"r.md": "x"}
    assert set(copied.skipped) == {".bashrc", "pipe"}


def test_links_that_were_there_before_are_not_written_through(tmp_path):
    outside, target = tmp_path / "outside", tmp_path / "target"
    outside.mkdir()
    target.mkdir()
    (outside / "file").write_text("mine")
    (target / "folder").symlink_to(outside)
    (target / "soft").symlink_to(outside / "file")
    (target / "hard").hardlink_to(outside / "file")
    copied = copy(".", target, ("folder/file", FILE, "x"), ("soft", FILE, "x"), ("hard", FILE, "x"))
    assert tree(outside) == {"file": "mine"}
    assert (list(copied.skipped), copied.files) == (["workspace/folder/file"], 2)


def test_git_folders_are_copied_only_when_asked_for(tmp_path):
    entries = [(".git/hooks/pre-commit", FILE, "x"), ("sub/.GIT", FILE, "x")]
    assert copy(".", tmp_path, *entries).left_out_git
    assert tree(tmp_path) == {}
    assert copy(".", tmp_path, *entries, with_git=True).files == 2


def test_hard_links_cannot_multiply_past_the_limit(tmp_path):
    with pytest.raises(click.ClickException, match="in parts"):
        copy(".", tmp_path, ("a", FILE, "x" * 60), *((f"b{n}", HARD, "a") for n in range(50)), limit=100)
    assert len(tree(tmp_path)) == 2


def test_a_damaged_archive_writes_nothing(tmp_path):
    cut = io.BytesIO(archive(("a", FILE, "x"), ("b", FILE, "x" * 5000)).read(3000))
    with pytest.raises(click.ClickException, match="damaged"):
        unpack(cut, ".", tmp_path, limit=10_000, with_git=False)
    assert tree(tmp_path) == {}


paths = st.lists(st.sampled_from(["a", "b", ".", "..", "victim"]), min_size=1, max_size=3).map("/".join)
names = paths | paths.map("ROOT/".__add__)


@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(
    st.sampled_from([".", "a"]),
    st.booleans(),
    st.lists(st.tuples(names, st.sampled_from([FILE, FOLDER, LINK, LINK, HARD]), names), max_size=6),
)
def test_nothing_lands_or_points_outside(source, target_exists, entries):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        home = root / "1/2/3"  # deep enough that a failure stays inside the temporary folder
        home.mkdir(parents=True)
        (home / "victim").write_text("mine")
        target = home / "target"
        if target_exists:
            target.mkdir()
        entries = [
            (name.replace("ROOT", str(home)), kind, to.replace("ROOT", str(home)))
            for name, kind, to in entries
        ]
        copy(source, target, *entries)
        found = tree(root)
        assert {name: text for name, text in found.items() if "target" not in name} == {
            "1/2/3/victim": "mine"
        }
        for name in set(found) - {"1/2/3/victim"}:
            assert Path(os.path.realpath(root / name)).is_relative_to(target)


@pytest.mark.parametrize(
    ("typed", "meant"), [("", "."), ("src/", "src"), ("/workspace", "."), ("/home/assistant/a/../b", "b")]
)
def test_paths_are_relative_to_the_workspace(typed, meant):
    assert within_workspace(typed) == meant


@pytest.mark.parametrize("typed", ["..", "/etc/passwd", "/workspace2/a"])
def test_paths_outside_the_workspace_are_refused(typed):
    with pytest.raises(click.ClickException, match="outside the workspace"):
        within_workspace(typed)
