"""What the archive keeps, on a volume and in a bucket, and who can get at it."""

import base64

import obstore
import pytest

from hack import objects, settings
from hack.model import Model
from hack.scripted import Bash, Echo, Hold, Say
from hack.shell import attempt
from subagent.wire.archive import record_path
from tests.cluster.harness import eventually, unique
from tests.cluster.harness.release import RECORDS
from tests.cluster.harness.seaweedfs import BUCKET, CREDENTIALS, seaweedfs
from tests.cluster.harness.space import manifest


def test_inputs_come_from_the_spec_and_from_a_config_map_that_is_late(agents, scripted):
    name = unique("inputs")
    files = [
        {"path": "notes/a b.md", "content": "caf\u00e9 $(id) {{ x }}\r\n"},
        {"path": "data.bin", "configMapKeyRef": {"name": name, "key": "data"}},
    ]
    script = scripted.script(Bash("cat notes/* data.bin | base64"), Echo("tool"))
    run = agents.run(script.marker, files=files)
    waiting = run.wait(lambda status: name in status.message, "the missing input to be named")
    assert (waiting.phase, waiting.reason) == ("Pending", "SandboxNotReady")

    agents.create(manifest("ConfigMap", name, binaryData={"data": "AP8A"}))

    assert base64.b64decode(run.succeeded().summary) == files[0]["content"].encode() + b"\0\xff\0"


@pytest.mark.parametrize("path", ["../out", "/etc/passwd", "a/../../out", ""])
def test_the_api_server_refuses_an_input_outside_the_workspace(idle, path):
    with pytest.raises(AssertionError, match=r"spec\.files"):
        idle.run("Go.", profile="default", files=[{"path": path, "content": "x"}])


def test_secrets_are_masked_in_the_stored_texts(agents, scripted):
    source = {"secretKeyRef": {"name": agents.secret(token="hunter2-hunter2"), "key": "token"}}
    script = scripted.script(Bash("echo $TOKEN"), Echo("tool"))
    run = agents.run(script.marker, env=[{"name": "TOKEN", "valueFrom": source}], keepAliveSeconds=0)
    run.succeeded()
    run.await_pod_gone()

    for text in (run.subagent("result"), run.subagent("logs"), run.subagent("logs", "-o", "json")):
        assert "[masked]" in text
        assert "hunter2" not in text


def test_rights_in_one_namespace_open_no_record_of_another(agents, idle):
    run = agents.run("Hello.", keepAliveSeconds=0)
    run.archived()
    idle.kubectl("create", "rolebinding", unique(), "--clusterrole=cluster-admin", "--user=outsider")
    archive = f"/api/v1/namespaces/{settings.SYSTEM_NAMESPACE}/services/subagent-archive:http/proxy"
    record = archive + record_path(agents.namespace, run.name, run.get().uid)

    assert "freeBytes" in idle.kubectl("--as=outsider", "get", f"--raw={archive}/v1/health")
    for path in (record, f"{record}/file?path=answer", f"{record}/tar?path=workspace", f"{record}/contents"):
        assert "Forbidden" in attempt("kubectl", "--as=outsider", "get", f"--raw={path}").stderr
    assert "Forbidden" in agents.kubectl.attempt("--as=outsider", "get", "subagentrun", run.name).stderr


def test_past_the_limits_the_rest_is_kept_and_a_record_goes_with_its_run(release, scripted):
    agents = release.install(archive={"maxRunSize": "20Mi", "maxRunFiles": 1000, "sweepSeconds": 1})
    work = """mkdir -p node_modules src; (cd node_modules; seq 2000 | xargs touch); echo code > src/app.py
        head -c 30M /dev/zero > model.bin; echo hidden > locked; chmod 0 locked"""
    run = agents.run(scripted.script(Bash(work), Say("Built.")).marker, keepAliveSeconds=0)

    archived = run.archived()
    assert archived.reason == "Partial"
    named = sorted(each.split()[0] for each in run.status.archive.left_out)
    assert named == ["/workspace/locked", "/workspace/model.bin", "/workspace/node_modules"]
    run.await_pod_gone()
    script = scripted.script(Bash("cat src/app.py; ls"), Echo("tool"))
    resumed = agents.run(script.marker, resumeFrom=run.name)
    assert resumed.succeeded().summary == "code\nsrc"
    assert "node_modules" in script.requests()[0].user_texts[-1]

    run.delete()
    records = f"ls {RECORDS}/{agents.namespace}"
    eventually(lambda: release.in_archive(records) == resumed.get().uid, "only the first record to go")
    assert resumed.subagent("result") == "code\nsrc\n"


def test_two_replicas_keep_move_and_sweep_records_in_a_real_bucket(
    release, scripted, cluster, tmp_path, request
):
    with seaweedfs(tmp_path) as (url, store):
        endpoint = Model(url, "").url_at(cluster.route_to_model(url))
        request.addfinalizer(lambda: cluster.route_to_model(None))
        objects.apply(objects.core("Secret", "s3", release.home.namespace, stringData=CREDENTIALS))
        s3 = {"bucket": BUCKET, "prefix": "team", "endpoint": endpoint, "existingSecret": "s3"}
        agents = release.install(archive={"replicas": 2, "s3": s3, "sweepSeconds": 2})
        make, check = "head -c 40M /dev/urandom > blob; sha256sum blob > sum", "sha256sum -c sum"
        script = scripted.script(Bash(make), Hold(), Bash(check), Echo("tool"))
        run = agents.run(script.marker, keepAliveSeconds=0)
        script.wait(lambda stats: stats.waiting)

        run.evict()
        run.wait(lambda status: status.moves, "the move")
        script.release()
        assert run.succeeded().summary == "blob: OK"
        run.await_pod_gone()
        assert run.subagent("result") == "blob: OK\n"
        resumed = agents.run(scripted.script(Bash(check), Echo("tool")).marker, resumeFrom=run.name)
        assert resumed.succeeded().summary == "blob: OK"
        assert resumed.archived().reason == "Sealed"

        def stored():
            return {each["path"].split("/")[3] for each in obstore.list(store, "team/v1").collect()}

        assert not release.home.list("pvc")
        assert stored() == {run.get().uid, resumed.get().uid}
        run.delete()
        eventually(lambda: stored() == {resumed.get().uid}, "the first record to go")
