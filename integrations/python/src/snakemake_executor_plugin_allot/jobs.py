"""From a job of Snakemake's to a task of allot's, and from a size back to the job's command."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.jobs import JobExecutorInterface
from snakemake_interface_executor_plugins.utils import encode_as_base64

from allot.types import Resources

from .sbatch import sbatch_flags, without_gpus

MB = 2**20
"""What Slurm and allot mean by MB, and what Snakemake's Slurm plugin makes of `mem_mb`."""
MINUTE = 60_000
LEAST_MEMORY_MB = 256
"""Snakemake starts itself again inside each job, and would be killed in much less."""
UNKNOWN_DISK_MB = 50_000
"""Snakemake's default for a job with no input. Few nodes declare so much scratch."""
MOST_FILES_OF_FOLDER = 1000
LAST_ATTEMPT = 1000
"""A job's Snakemake would make its rule's `retries` itself, unless it is told that none is left."""
NOT_RESTATED = {"_cores", "_nodes", "mem", "mem_mib", "disk", "disk_mib", "tmpdir"}
"""These are other spellings of an amount, or are for the job's own machine to work out."""


@dataclass(frozen=True)
class Work:
    """All that a job's attempts need, read from the job on Snakemake's own thread."""

    id: str
    task: dict[str, Any]
    request: dict[str, Any]
    command: str
    rule: str | None
    """None for a group job."""
    resources: dict[str, Any]
    inputs: list[str]
    logs: list[str]
    updates: bool
    """It changes an output in place, which only Snakemake can put back after a failure."""


def work_of(job: JobExecutorInterface, command: str) -> Work:
    # Snakemake leaves a resource to be determined if it depends on the job's own machine or files.
    given = {key: value for key, value in job.resources.items() if value != "<TBD>"}
    # The interface says `str`, but Snakemake gives a list of its `TargetSpec`.
    targets: Any = job.get_target_spec()
    # A pipe's group has a new name in each run, so a group is known by its rules.
    name = "+".join(sorted({target.rulename for target in targets}))
    wildcards = {key: str(value) for one in targets for key, value in one.wildcards_dict.items()}
    inputs = [str(path) for path in job.input]
    updates = any("update" in getattr(path, "flags", ()) for path in job.output)
    try:
        flags, gpus = without_gpus(sbatch_flags(given))
        slurm = {
            "account": given.get("slurm_account"),
            "qos": given.get("slurm_qos"),
            "args": flags or None,
        }
        task = {
            "name": name,
            "tag": ", ".join(f"{key}={value}" for key, value in wildcards.items()) or None,
            "account": given.get("slurm_account"),
            "executorOptions": {"slurm": _set(slurm)},
            "data": {"wildcards": wildcards},
        }
        request = {
            "resources": _resources(gpus | given, job.threads, bool(inputs)),
            "queue": str(given.get("slurm_partition") or "") or None,
            # A group's amounts are sums over its rules, so a smaller one could not be shared out.
            "reducible": not (job.is_group() or updates),
        }
    except ValueError as error:
        raise WorkflowError(f"allot cannot run the rule {name}: {error}") from None
    return Work(
        id=str(job.jobid),
        task=_set(task),
        request=_set(request),
        command=command,
        rule=None if job.is_group() else name,
        resources={key: value for key, value in given.items() if key not in NOT_RESTATED},
        inputs=inputs,
        logs=[str(path) for path in job.log],
        updates=updates,
    )


def _set(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _resources(given: Mapping[str, Any], threads: int, has_input: bool) -> dict[str, Any]:
    def amount(name: str) -> int:
        value = given.get(name) or 0
        if not re.fullmatch(r"\d+", str(value)):
            raise ValueError(f"its resource {name} is {value!r}, which is not a whole number.")
        return int(value)

    if given.get("mpi") or amount("tasks") > 1 or amount("nodes") > 1:
        raise ValueError("it sets mpi, tasks or nodes, and a job here is one process on one node.")
    cpus = max(1, threads, amount("cpus_per_task"))
    memory = amount("mem_mb_per_cpu") * cpus or amount("mem_mb")
    disk = amount("disk_mb")
    gpus = amount("gpu") or amount("nvidia_gpu")
    return _set(
        {
            "cpus": cpus,
            "memory": max(memory, LEAST_MEMORY_MB) * MB if memory else None,
            "disk": disk * MB if disk and (has_input or disk != UNKNOWN_DISK_MB) else None,
            "time": amount("runtime") * MINUTE or None,
            "accelerator": _set({"count": gpus, "type": given.get("gpu_model")}) if gpus else None,
        }
    )


def input_size(paths: Iterable[str]) -> int:
    """Of the inputs that are on this machine."""

    def files_in(path: str) -> Iterator[str]:
        if not os.path.isdir(path):
            return iter([path])
        files = (os.path.join(root, name) for root, _, names in os.walk(path) for name in names)
        return itertools.islice(files, MOST_FILES_OF_FOLDER)

    files = (file for path in set(paths) for file in files_in(path))
    return sum(os.path.getsize(file) for file in files if os.path.isfile(file))


def command_for(work: Work, size: Resources) -> str:
    """The job parses the Snakefile again, so it must be told the size in literal amounts."""
    cpus = int(size.get("cpus", 1))
    command = f"{work.command} --cores {cpus}"
    if work.rule is None:
        return command
    amounts = {
        "mem_mb": size.get("memory", 0) / MB,
        "disk_mb": size.get("disk", 0) / MB,
        "runtime": size.get("time", 0) / MINUTE,
    }
    # Rounding down, a tool is never told of more than it has.
    stated = {name: max(1, int(amount)) for name, amount in amounts.items() if amount}
    if "accelerator" in size or "accelerator" in work.request["resources"]:
        stated["gpu"] = int(size["accelerator"]["count"]) if "accelerator" in size else 0
    overrides = {
        "--set-threads": [f"{work.rule}={cpus}"],
        # With LAST_ATTEMPT, no resource may be left for the job to work out from `attempt`.
        "--set-resources": [
            f"{work.rule}:{name}={_literal(value)}"
            for name, value in (work.resources | stated).items()
        ],
    }
    for flag, values in overrides.items():
        # A second use of a flag replaces the first, so the user's own values are given again.
        own = re.search(rf" {flag}((?: base64//\S+)+)", work.command)
        if values:
            command += f" {flag}{own[1] if own else ''} {' '.join(map(encode_as_base64, values))}"
    return f"{command} --max-threads {cpus} --attempt {LAST_ATTEMPT}"


def _literal(value: object) -> str:
    """Snakemake expands variables in it, and then evaluates it."""
    if isinstance(value, int):
        # Some versions take a bare `runtime` for seconds, and all refuse a bare negative number.
        return f"({value})"
    return repr(str(value)).replace("$", r"\x24")
