"""Tasks that take their sizes, their turns and their retries from allot.

Needs the package in integrations/python, and `allot` on the PATH. Run: python3 executor.py
"""

import asyncio
import sys
from pathlib import Path

from allot import AsyncAllot
from allot.types import Failure, Task


async def work(allot: AsyncAllot, task: Task) -> bool:
    """Takes one task through all its attempts, and says whether it succeeded."""
    failures: list[Failure] = []
    while True:
        lease = await allot.acquire(await allot.prepare(task, failures))
        # An executor of your own would run the command here, and say how it ended.
        outcome = await allot.execute(lease["attempt"])
        verdict = await allot.report(lease["attempt"], outcome)
        print(f"{task['name']} with {lease['env']['ALLOT_MEMORY_MB']} MB: {verdict['action']}")
        if verdict["action"] != "retry":
            return verdict["action"] == "done"
        failures = verdict["failures"]
        await asyncio.sleep(verdict.get("delay", 0) / 1000)


def holding(name: str, megabytes: int) -> Task:
    script = f"import time; held = b'x' * ({megabytes} << 20); time.sleep(0.7)"
    return {"name": name, "command": [sys.executable, "-c", script]}


async def main() -> int:
    config = Path(__file__).with_name("allot.config.yaml")
    async with AsyncAllot("--config", config, "--executor", "local") as allot:
        tasks = [holding("light", 1), holding("heavy", 150)]
        succeeded = await asyncio.gather(*(work(allot, task) for task in tasks))
    return 0 if all(succeeded) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
