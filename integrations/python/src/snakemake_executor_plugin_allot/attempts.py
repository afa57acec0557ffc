"""The loop that takes one job through its attempts, as `allot serve --engine` directs."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from allot import Connection, InvalidInput
from allot.types import Answer, Outcome, Resources, Size

from .jobs import MB, MINUTE, Work, command_for, input_size
from .outcomes import is_failure, of_rule


@dataclass(frozen=True)
class Lost:
    """Why a job's last attempt failed, or why it had none."""

    message: str
    workdir: str | None = None


@dataclass(frozen=True)
class Attempts:
    server: Connection
    cwd: str
    env: Mapping[str, str]
    tell: Callable[[str], None]

    async def make(self, work: Work) -> Lost | None:
        """Under the same id, a job that Snakemake retries itself goes on from its failures."""

        async def call(method: str, **params: object) -> Any:
            return await asyncio.wrap_future(self.server.call(method, {"id": work.id, **params}))

        task = {**work.task, "inputSize": await asyncio.to_thread(input_size, work.inputs)}
        title = task["name"] + (f" ({task['tag']})" if "tag" in task else "")
        try:
            size: Size = await call("size", task=task, request=work.request)
        except InvalidInput as error:
            return Lost(f"allot cannot run {title}: {error}")

        while True:
            turn: Answer = await call("submit")
            if turn["action"] != "run":
                return Lost(f"allot refused {title}: {turn['reason']}")
            had = _describe(size["resources"])
            self.tell(f"allot: {title} gets {had}.")
            command = command_for(work, size["resources"])
            outcome: Outcome = await call("execute", command=command, cwd=self.cwd, env=self.env)
            if not is_failure(outcome):
                await call("end", outcome=outcome)
                return None

            outcome = await asyncio.to_thread(of_rule, outcome, work.logs)
            # Whether Snakemake has a retry left is for Snakemake to say, once it hears of this.
            failure = {"action": "finish", "forced": work.updates}
            answer: Answer = await call("end", outcome=outcome, failure=failure)
            failed = f"allot: {title} failed with {had}: {_why(outcome, answer)}"
            if answer["action"] != "retry":
                return Lost(f"{failed}\n{outcome.get('message', '')}", outcome.get("workdir"))
            self.tell(f"{failed} It is tried again.")
            size = answer["size"]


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
