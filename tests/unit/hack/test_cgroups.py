import pytest

from hack.node import cgroups
from hack.settings import CLUSTER
from hack.shell import Failure


def v2_tree(mount, **subtree_control):
    (mount / "cgroup.controllers").touch()
    folder = mount
    for name, controllers in subtree_control.items():
        folder = mount if name == "root" else folder / name
        folder.mkdir(exist_ok=True)
        (folder / "cgroup.subtree_control").write_text(controllers)


def test_v1_nests_below_the_caller_in_each_mounted_hierarchy(tmp_path):
    for hierarchy in ("cpu,cpuacct", "memory", "systemd", "unified"):
        (tmp_path / hierarchy).mkdir()
    membership = "4:name=systemd:/a\n3:memory:/a/b:c\n2:cpu,cpuacct:/\n1:rdma:/\n0::/a\n"

    groups = cgroups.plan(membership, tmp_path)

    assert [str(group.path.relative_to(tmp_path)) for group in groups] == [
        f"systemd/a/{CLUSTER}",
        f"memory/a/b:c/{CLUSTER}",
        f"cpu,cpuacct/{CLUSTER}",
    ]
    commands = cgroups.mount_commands(groups)
    assert "mount -t cgroup -o none,name=systemd cgroup /sys/fs/cgroup/systemd" in commands
    assert "ln -s /sys/fs/cgroup/cpu,cpuacct /sys/fs/cgroup/cpu" in commands


def test_v2_nests_below_the_nearest_ancestor_that_hands_on_its_controllers(tmp_path):
    v2_tree(tmp_path, root="cpuset cpu io memory pids", users="cpu memory pids", me="memory pids", shell="")

    groups = cgroups.plan("0::/users/me/shell\n", tmp_path)

    assert groups == [cgroups.Group("", tmp_path / "users" / CLUSTER)]
    assert cgroups.mount_commands(groups) == ["mount -t cgroup2 cgroup2 /sys/fs/cgroup"]


def test_v2_without_controllers_names_the_cure(tmp_path):
    v2_tree(tmp_path, root="")
    with pytest.raises(Failure, match=r"cgroup\.subtree_control"):
        cgroups.plan("0::/\n", tmp_path)
