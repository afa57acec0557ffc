"""The loop that takes one job through its attempts, as `allot serve --engine` directs."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from allot import Connection, InvalidInput
from allot.types import Answer, Outcome, Resources, Size

from .jobs import Work
from .outcomes import is_failure, of_rule, parts_of
from .peaks import with_peak
from .request import MB, MINUTE, Site


@dataclass(frozen=True)
class Lost:
    """Why a job's last attempt failed, or why it had none."""

    message: str
    workdir: str | None = None


@dataclass(frozen=True)
class Attempts:
    server: Connection
    site: Site
    cwd: str
    env: Mapping[str, str]
    tell: Callable[[str], None]
    lacked: dict[str, set[str]] = field(default_factory=dict)
    """By job, what its own request had too little of. Snakemake's retries go on from it."""
    lines: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    """By rule. Only the first in line is sized, so the rest learn from all that end meanwhile."""

    async def make(self, work: Work) -> Lost | None:
        """Under the same id, a job that Snakemake retries itself goes on from its failures."""

        def call(method: str, **params: object) -> asyncio.Future[Any]:
            return asyncio.wrap_future(self.server.call(method, {"id": work.id, **params}))

        task, request = await asyncio.to_thread(lambda: (work.task(), work.request()))
        title = task["name"] + (f" ({task['tag']})" if "tag" in task else "")
        async with self.lines[task["name"]]:
            try:
                size: Size = await call("size", task=task, request=request)
            except InvalidInput as error:
                return Lost(f"allot cannot run {title}: {error}")
            submitted = call("submit")
            if size.get("inLine"):
                await submitted

        while True:
            turn: Answer = await submitted
            if turn["action"] != "run":
                return Lost(f"allot refused {title}: {turn['reason']}")
            had = _describe(size["resources"])
            if "shape" in task:
                had += " on each node" if task["shape"]["type"] == "node" else " for each task"
            self.tell(f"allot: {title} gets {had}.")
            lacked = self.lacked.get(work.id, set())
            command = await asyncio.to_thread(work.command_for, size, lacked)
            running = call("execute", command=command, cwd=self.cwd, env=self.env)
            job = {} if self.site.is_local else await call("nativeId")
            if "nativeId" in job:
                self.tell(f"allot: {title} is {self.site.executor} job {job['nativeId']}.")
            memory = size["resources"].get("memory")
            outcome = await asyncio.to_thread(with_peak, await running, work.peak_file, memory)
            if is_failure(outcome):
                outcome = await asyncio.to_thread(of_rule, outcome, work.logs)
            else:
                sign = await call("verify", outcome=outcome)
                parts = parts_of(work.logs if size["reduced"] or size.get("capped") else [])
                while not sign and (part := await asyncio.to_thread(next, parts, "")):
                    sign = await call("verify", outcome={"output": part})
                outcome.pop("output", None)
                if not sign:
                    await call("end", outcome=outcome)
                    return None
                outcome |= sign

            # Whether Snakemake has a retry left is for Snakemake to say, once it hears of this.
            failure: dict[str, object] = {"action": "finish", "forced": work.updates}
            if not work.updates and await asyncio.to_thread(work.has_grown):
                failure |= {"action": "retry", "request": await asyncio.to_thread(work.request)}
            answer: Answer = await call("end", outcome=outcome, failure=failure)
            # To the executor, an attempt that a plugin stopped was cancelled.
            if outcome.get("cause") != "cancelled":
                self.lacked[work.id] = lacked | work.lacked(size, answer.get("cause"))
            failed = f"allot: {title} failed with {had}: {_why(outcome, answer)}"
            if answer["action"] != "retry":
                return Lost(f"{failed}\n{outcome.get('message', '')}", outcome.get("workdir"))
            self.tell(f"{failed} It is tried again.")
            size, submitted = answer["size"], call("submit")


def _why(outcome: Outcome, answer: Answer) -> str:
    status = outcome.get("exitCode")
    parts = [answer.get("cause"), f"exit status {status}" if status else None]
    reason = f" ({answer['reason']})" if answer.get("reason") else ""
    return f"{', '.join(filter(None, parts))}{reason}."


def _describe(size: Resources) -> str:
    gpus = size["accelerator"]["count"] if "accelerator" in size else 0
    amounts = {
        "threads": size.get("cpus", 1),
        "mem_mb": size.get("memory", 0) / MB,
        "runtime": size.get("time", 0) / MINUTE,
        "gpu": gpus,
    }
    return ", ".join(f"{name}={max(1, int(amount))}" for name, amount in amounts.items() if amount)
