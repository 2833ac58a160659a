import weakref

from subagent.kube.exec import execute
from tests.unit.client.fake_api import eventually


async def test_a_closed_socket_is_freed_without_the_collector(server, no_collector):
    async with server.kube() as kube:
        async with execute(kube, "agents", "pod", "agent", ["true"]) as process:
            socket = weakref.ref(process._socket)
        del process
        await eventually(lambda: socket() is None)
