"""What a job runs: Snakemake, changed so that it makes one attempt and leaves the verdict to allot.

The first argument is JSON from `Work.command_for`. The others are `-m snakemake` and its own.
"""

import atexit
import json
import sys
from collections.abc import Mapping
from typing import Any

from snakemake.cli import main
from snakemake.jobs import Job
from snakemake.rules import Rule
from snakemake.scheduling.job_scheduler import JobScheduler
from snakemake.workflow import Workflow

from .peaks import write_peak


def replace(owner: type, name: str, value: object) -> Any:
    """Gives what was there, and fails if a release of Snakemake no longer has it."""
    before = getattr(owner, name)
    setattr(owner, name, value)
    return before


def restate(rule: str, resources: Mapping[str, Any]) -> None:
    """Unlike `--set-resources`, this leaves the rule as the Snakefile and other rules see it."""

    def expand_resources(self: Any, *args: Any, **kwargs: Any) -> Any:
        expanded = evaluate(self, *args, **kwargs)
        if self.name != rule:
            return expanded
        return type(expanded)(fromdict={**dict(expanded.items()), **resources})

    evaluate = replace(Rule, "expand_resources", expand_resources)


def take_over_scheduler(group_cores: int | None, has_cores: bool) -> None:
    """The parent's `--cores` and `--resources` hold as the Snakefile is parsed, and not after."""
    # With no --cores, `workflow.cores` is an error in the parent.
    cores = Workflow._cores if has_cores else replace(Workflow, "_cores", None)

    def start(self: Any, workflow: Any, *args: Any, **kwargs: Any) -> None:
        replace(Workflow, "_cores", cores)
        construct(self, workflow, *args, **kwargs)
        if group_cores:
            limits = {"_cores": group_cores, "_nodes": sys.maxsize}
        else:
            limits = dict.fromkeys(self.resources, sys.maxsize)
            # The outputs stay marked as incomplete until the parent has judged the attempt.
            replace(type(workflow.persistence), "finished", nothing)
        self.global_resources.update(limits)
        self.resources.update(limits)

    construct = replace(JobScheduler, "__init__", start)


async def nothing(*_: object) -> None:
    pass


if __name__ == "__main__":
    told = json.loads(sys.argv[1])
    atexit.register(write_peak, told["peakFile"])
    # `--retries 0` does not hold for a rule that has its own.
    replace(Job, "restart_times", 0)
    take_over_scheduler(told.get("groupCores"), told["hasCores"])
    if "rule" in told:
        restate(told["rule"], told["resources"])
    sys.argv = ["snakemake", *sys.argv[4:]]
    main()
