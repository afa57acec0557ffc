"""An executor that takes its sizes, its turns and its retries from `allot serve`.

Needs Linux, Python 3.9 or later, and `allot` on PATH. Run: python3 executor.py
"""

import asyncio
import itertools
import json
import os
import signal
import sys
from asyncio.subprocess import PIPE
from contextlib import suppress
from pathlib import Path


class AllotError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error.get("data", {}).get("code")


class Allot:
    """A JSON-RPC client whose calls may overlap."""

    def __init__(self, server):
        self.server = server
        self.ids = itertools.count()
        self.answers = {}
        self.preempted = set()
        self.reader = asyncio.create_task(self.read())

    async def call(self, method, **params):
        request = {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}
        answer = self.answers[request["id"]] = asyncio.get_running_loop().create_future()
        self.server.stdin.write(json.dumps(request).encode() + b"\n")
        await asyncio.wait([answer, self.reader], return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise EOFError("allot serve has ended")
        if "error" in answer.result():
            raise AllotError(answer.result()["error"])
        return answer.result()["result"]

    async def read(self):
        async for line in self.server.stdout:
            message = json.loads(line)
            if message.get("method") == "preempt":
                self.preempted.add(message["params"]["attempt"]["id"])
            elif "id" in message:
                self.answers.pop(message["id"]).set_result(message)


def rss_of(pid):
    """The memory of one process, in bytes. A real executor would use a cgroup or a container."""
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    except OSError:
        return 0


async def execute(allot, lease):
    """Runs one attempt's command, and kills it if it passes its memory or is preempted."""
    attempt = lease["attempt"]
    env = {**os.environ, **attempt["env"], **lease["env"]}
    try:
        command = attempt["task"]["command"]
        process = await asyncio.create_subprocess_exec(*command, env=env, stderr=PIPE)
    except OSError as error:
        return {"exitCode": 127, "message": str(error)}

    ended = asyncio.create_task(process.communicate())
    peak = 0
    while not ended.done():
        peak = max(peak, rss_of(process.pid))
        too_big = peak > attempt["resources"].get("memory", peak)
        if process.returncode is None and (too_big or attempt["id"] in allot.preempted):
            # process.kill() may reap it first, and asyncio would then lose its exit status.
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        await asyncio.wait([ended], timeout=0.02)

    _, stderr = ended.result()
    code = process.returncode
    # With no `cause`, allot takes SIGKILL to mean out of memory, unless it asked for the kill.
    how = {"exitCode": code} if code >= 0 else {"signal": signal.Signals(-code).name}
    return {**how, "message": stderr[-2000:].decode(errors="replace"), "usage": {"peakRss": peak}}


async def work(allot, task):
    """Takes one task through all its attempts, and says whether it succeeded."""
    failures = []
    while True:
        try:
            attempt = await allot.call("prepare", task=task, failures=failures)
            lease = await allot.call("acquire", attempt=attempt)
        except AllotError as error:
            print(f"{task['name']}: {error.code}: {error}")
            return False
        outcome = await execute(allot, lease)
        verdict = await allot.call("report", attempt=lease["attempt"], outcome=outcome)
        print(f"{task['name']} with {lease['env'].get('ALLOT_MEMORY_MB')} MB: {verdict['action']}")
        if verdict["action"] != "retry":
            return verdict["action"] == "done"
        failures = verdict["failures"]
        await asyncio.sleep(verdict.get("delay", 0) / 1000)


def holding(megabytes):
    return [sys.executable, "-c", f"import time; b = b'x' * ({megabytes} << 20); time.sleep(0.7)"]


async def main():
    config = Path(__file__).with_name("allot.config.yaml")
    server = await asyncio.create_subprocess_exec(
        "allot", "serve", "--config", config, stdin=PIPE, stdout=PIPE, limit=2**26
    )
    allot = Allot(server)
    tasks = [{"name": "light", "command": holding(1)}, {"name": "heavy", "command": holding(150)}]
    succeeded = await asyncio.gather(*(work(allot, task) for task in tasks))
    await allot.call("close")
    await server.wait()
    return 0 if all(succeeded) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
