"""The client, against the real `allot serve`."""

import asyncio
import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Queue

import pytest

from allot import Allot, AsyncAllot, InvalidInput, Misfit, NotInstalled, Rejected, ServerEnded

WAIT = 120
NODE = {"type": "node", "names": "n1", "with": {"type": "core"}}


@pytest.fixture(autouse=True)
def _one_core():
    Path("allot.config.json").write_text(json.dumps({"cluster": {"resources": NODE}}))


def until(check):
    deadline = time.monotonic() + WAIT
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_task_is_run_and_retried_and_errors_have_their_kinds():
    Path("no.mjs").write_text(
        "export default { name: 'no', beforeSubmit: ({ task }) =>"
        " task.name === 'b' ? { reject: 'not b.', action: 'ignore' } : undefined }"
    )
    with Allot("--plugin", "retry", "--plugin", "./no.mjs", "--executor") as allot:
        result = allot.run({"name": "é", "command": "[ $ALLOT_ATTEMPT = 2 ]"})
        assert [(one["process"], one["exit"]) for one in result["attempts"]] == [("é", 1), ("é", 0)]
        with pytest.raises(InvalidInput, match="memory") as invalid:
            allot.prepare({"name": "a", "resources": {"memory": "lots"}})
        assert invalid.value.data["path"][-1] == "memory"
        with pytest.raises(Misfit):
            allot.prepare({"name": "a", "resources": {"cpus": 2}})
        with pytest.raises(Rejected, match="not b") as rejected:
            allot.prepare({"name": "b"})
        assert (rejected.value.code, rejected.value.action) == ("rejected", "ignore")
        with pytest.raises(ValueError, match="16 MB"):
            allot.prepare({"name": "a", "data": "x" * 2**24})
    with pytest.raises(ServerEnded, match="closed"):
        allot.nodes()


def test_on_stop_hears_of_a_lost_node_and_may_call_the_client():
    verdicts = Queue()

    def on_stop(stop):
        verdicts.put(allot.report(stop["attempt"], {"signal": "SIGTERM"}))

    with Allot(on_stop=on_stop) as allot:
        allot.acquire(allot.prepare({"name": "a"}))
        allot.remove("n1")
        assert verdicts.get(timeout=WAIT)["failures"][0]["cause"] == "node-failure"


def test_a_cancelled_coroutine_leaves_nothing_booked_or_running():
    async def cancel(call, once):
        task = asyncio.create_task(call)
        async with asyncio.timeout(WAIT):
            while not await once():  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    async def main():
        async with AsyncAllot("--executor") as allot:

            async def has(state):
                return (await allot.snapshot())[state]

            task = {"name": "a", "command": "sleep 300"}
            lease = await allot.acquire(await allot.prepare(task))
            await cancel(allot.acquire(await allot.prepare(task)), lambda: has("waiting"))
            assert await has("waiting") == []
            await cancel(allot.execute(lease["attempt"]), lambda: has("running"))
            await cancel(allot.run(task), lambda: has("waiting"))
            await cancel(allot.acquire_group(task), allot.version)
            async with asyncio.timeout(WAIT):
                assert (await allot.run({"name": "b", "command": "true"}))["status"] == "completed"

    asyncio.run(main())


def worker_of(pid):
    """`allot serve` runs plugins in a second process."""
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


@pytest.mark.parametrize(
    ("victim", "told"), [(int, "killed by SIGKILL"), (worker_of, "ended with exit status 1")]
)
def test_killing_the_server_fails_each_open_call(victim, told):
    with pytest.raises(ServerEnded, match="cannot call close"), Allot() as allot:  # noqa: PT012
        allot.acquire(allot.prepare({"name": "holder"}))
        with ThreadPoolExecutor(5) as pool:
            calls = [pool.submit(allot.acquire, allot.prepare({"name": "a"})) for _ in range(5)]
            until(lambda: len(allot.snapshot()["waiting"]) == 5)
            os.kill(victim(allot.connection.pid), signal.SIGKILL)
            errors = [call.exception(WAIT) for call in calls]
        assert all(isinstance(error, ServerEnded) and told in str(error) for error in errors)


def test_killing_the_server_fails_each_coroutine_and_stops_its_command():
    async def main():
        async with AsyncAllot("--executor") as allot:
            task = {"name": "a", "command": "echo $$ > new; mv new pid; exec sleep 300"}
            calls = asyncio.gather(allot.run(task), allot.run(task), return_exceptions=True)
            await asyncio.to_thread(until, Path("pid").exists)
            os.kill(allot.connection.pid, signal.SIGKILL)
            errors.extend(await asyncio.wait_for(calls, WAIT))

    errors = []
    with pytest.raises(ServerEnded):
        asyncio.run(main())
    assert [str(error) for error in errors] == ["allot serve was killed by SIGKILL."] * 2
    until(lambda: not Path(f"/proc/{Path('pid').read_text().strip()}").exists())


def stand_in(reply):
    return [sys.executable, "-c", f"input(); print({reply!r}, flush=True)"]


@pytest.mark.parametrize(
    ("command", "kind", "told"),
    [
        (["no-such-allot"], NotInstalled, "cannot start no-such-allot: .*npm link"),
        (stand_in('{"id":1,"error":{"code":-32601,"message":""}}'), NotInstalled, "Upgrade it"),
        (stand_in("Welcome to the cluster"), ServerEnded, "Welcome to the cluster"),
    ],
)
def test_a_server_that_is_missing_old_or_something_else_is_named(command, kind, told):
    with pytest.raises(kind, match=told), Allot(command=command):
        pass


def test_a_mistake_in_the_policy_is_told_at_the_start(capfd):
    with pytest.raises(ServerEnded, match="exit status 2"), Allot("--plugin", "lern"):
        pass
    assert "learn" in capfd.readouterr().err
