"""The body of the cut-link test. It runs in a network namespace of its own, which stands for the server's machine."""

import os
import pickle
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from tests.service import backends
from tests.service.cases import hold_midway, starts
from tests.service.servers import Server, until

HOST = "10.77.0.1"


def ip(*commands, prefix=()):
    subprocess.run([*prefix, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def start_machine(server, number):
    """Return a worker in a new namespace, whose link to our bridge is `link{number}`."""
    holder = server.spawn(["unshare", "--net", "sleep", "600"])
    namespace = Path(f"/proc/{holder.pid}/ns/net")
    until(lambda: not namespace.samefile("/proc/self/ns/net"))
    ip(f"link add link{number} up master bridge0 type veth peer name eth0 netns {holder.pid}")
    inside = ["nsenter", f"--net={namespace}"]
    ip(f"address add 10.77.0.{number}/24 dev eth0", "link set eth0 up", prefix=inside)
    return server.start_worker("--threads", "1", prefix=inside)


def cut_the_links(case, folder, settings):
    assert os.getpid() == 1, "this must not change the machine's own network"
    ip(
        "link set lo up",
        "link add bridge0 address 02:00:00:00:00:01 up type bridge",
        f"address add {HOST}/24 dev bridge0",
    )
    with ExitStack() as stack:
        settings["database_url"] = stack.enter_context(closing(backends.Postgres(host=HOST))).new_database()
        settings["broker_url"] = stack.enter_context(closing(backends.Redis(folder, HOST))).new_database()
        server = case.install(stack.enter_context(closing(Server(folder, worker=False, **settings)))).start()

        def ran_on(worker, job_id):
            return [task for task, name in starts(server, job_id) if name.endswith(f"-{worker.pid}")]

        # Off the bridge, a link loses its packets without a word. The worker still reaches the shared files.
        first = start_machine(server, 2)
        job_id, child = hold_midway(server, case, first)
        server.wait_for_heartbeat(job_id)
        ip("link set link2 nomaster")
        child.resume()
        second = start_machine(server, 3)
        job = case.check(server, job_id, case.large)
        assert set(ran_on(first, job_id)) & set(ran_on(second, job_id)) == {ran_on(first, job_id)[-1]}
        assert any("its worker stopped answering" in line for line in server.job_log(job_id))

        # The first comes back, and can change nothing. The second is cut off while it waits, so a message is lost.
        ip("link set link2 master bridge0")
        until(lambda: '"lease lost"' in server.log)
        ip("link set link3 nomaster")
        assert ran_on(second, case.run(server, case.large)["id"]) == []
        assert case.check(server, job_id, case.large) == job


if __name__ == "__main__":
    cut_the_links(*pickle.load(sys.stdin.buffer))
