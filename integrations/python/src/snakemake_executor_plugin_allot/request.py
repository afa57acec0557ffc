"""From a job's resources, as Snakemake's Slurm plugin reads them, to what allot is asked for."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .sbatch import sbatch_flags, without_gpus, without_layout

MB = 2**20
"""What Slurm and allot mean by MB, and what Snakemake's Slurm plugin makes of `mem_mb`."""
MINUTE = 60_000
LEAST_MEMORY_MB = 256
"""Snakemake starts itself again inside each job, and would be killed in much less."""
UNKNOWN_DISK_MB = 50_000
"""Snakemake's default for a job with no input. Few nodes declare so much scratch."""
STATED_BY = {
    "cpus_per_task": "cpus",
    "cpus_per_gpu": "cpus",
    "gpu": "accelerator",
    "slurm_partition": "queue",
}
STATED = "the rule's flags for sbatch state it"
MEMORY_FLAG = re.compile(r"--mem(-per-[cg]pu)?=")
TIME_FLAG = re.compile(r"-t|--time=")


@dataclass(frozen=True)
class Site:
    """Where jobs run, and under which limits of Snakemake's."""

    executor: str = "local"
    is_local: bool = True
    has_policy: bool = True
    cores: int | None = None
    max_threads: int | None = None

    @property
    def is_slurm(self) -> bool:
        return self.executor == "slurm"


@dataclass(frozen=True)
class Request:
    resources: dict[str, Any]
    queue: str | None
    slurm: dict[str, Any]
    shape: dict[str, Any] | None
    fixed: dict[str, str]
    """The fields that no policy may change, each with the reason."""
    flags: str | None
    """Those of `sbatch` from which allot reads what else the rule states."""


def request_of(resources: Mapping[str, Any], has_input: bool, site: Site) -> Request:
    """Raises `ValueError` for what cannot be obeyed."""
    flags, stated = without_gpus(sbatch_flags(resources))
    if site.is_slurm:
        _check_cluster(resources)
        flags, layout = without_layout(flags)
        stated |= layout
    given = {**resources, **stated}
    fixed = {field: STATED for name, field in STATED_BY.items() if name in stated}
    slurm = {
        "account": given.get("slurm_account"),
        "qos": given.get("slurm_qos") or given.get("qos"),
    }
    if site.is_slurm and any(map(MEMORY_FLAG.match, flags)):
        given |= {"mem_mb": 0, "mem_mb_per_cpu": 0}
        slurm["memoryFlag"] = "none"
    if site.is_slurm and any(map(TIME_FLAG.match, flags)):
        given["runtime"] = 0

    def amount(name: str) -> int:
        return _amount(given, name)

    nodes, tasks, in_all, gpus = _layout_of(given, stated)
    threads = max(1, amount("_cores"))
    cpus = amount("cpus_per_task") or math.ceil(amount("cpus_per_gpu") * gpus / tasks) or threads
    if not site.is_slurm:
        cpus = max(cpus, threads)
    if cpus != threads:
        fixed.setdefault("cpus", "the rule states its cpus apart from its threads")
    by_cpu = amount("mem_mb_per_cpu") * cpus * tasks
    memory = by_cpu or amount("mem_mb")
    memory = memory and max(memory, LEAST_MEMORY_MB)
    disk = amount("disk_mb")

    shape = None
    is_parallel = tasks > 1 or nodes > 1
    if is_parallel:
        fixed |= dict.fromkeys(
            ("cpus", "memory", "disk", "accelerator"), "the job has several tasks"
        )
    if is_parallel and not site.is_local:
        shape = {"type": "slot", "count": tasks, "with": [{"type": "core", "count": cpus}]}
        if nodes:
            shape = {"type": "node", "count": nodes, "with": [shape]}
            flags += [f"--ntasks={in_all}"] if in_all else []
        elif memory:
            # Slurm chooses the nodes, so allot's amounts are those of one task.
            if not by_cpu:
                slurm["memoryFlag"] = "none"
                flags.append(f"--mem={memory}M")
            memory = math.ceil(memory / tasks)

    amounts = {
        "cpus": None if shape else cpus * tasks * max(1, nodes),
        "memory": memory * MB or None,
        "disk": disk * MB if disk and (has_input or disk != UNKNOWN_DISK_MB) else None,
        "time": amount("runtime") * MINUTE or None,
        "accelerator": defined({"count": gpus, "type": given.get("gpu_model")}) if gpus else None,
    }
    # The other flags of a job with several tasks are not amounts of one.
    counted = filter(TIME_FLAG.match, flags) if shape else flags
    return Request(
        resources=defined(amounts),
        queue=str(given.get("slurm_partition") or "") or None,
        slurm=defined(slurm | {"args": flags or None}),
        shape=shape,
        fixed=fixed,
        flags=" ".join(counted) if site.is_slurm else None,
    )


def _layout_of(given: Mapping[str, Any], stated: Mapping[str, Any]) -> tuple[int, int, int, int]:
    """Nodes, or 0 for any; tasks on each, or else in all; any total of tasks; GPUs on each."""
    gpus = _amount(given, "gpu") or _amount(given, "nvidia_gpu")
    gpus = gpus or int(bool(given.get("gpu_model")) and "gpu" not in given)
    per_node, in_all = _amount(given, "tasks_per_node"), _amount(given, "tasks")
    nodes = _amount(given, "nodes") or math.ceil(in_all / per_node if per_node else 0)
    nodes = nodes or int(bool(gpus or per_node))
    if "gpu" not in stated:
        gpus = math.ceil(gpus / max(1, nodes))
    # With GPUs, the Slurm plugin takes `tasks` for those of each GPU.
    per_gpu = _amount(given, "tasks_per_gpu") or (0 if "tasks" in stated else in_all)
    if gpus and per_gpu:
        return nodes, gpus * per_gpu, 0, gpus
    return nodes, per_node or math.ceil(in_all / max(1, nodes)) or 1, in_all, gpus


def _amount(given: Mapping[str, Any], name: str) -> int:
    value = given.get(name) or 0
    if not re.fullmatch(r"-?\d+", str(value)):
        raise ValueError(f"its resource {name} is {value!r}, which is not a whole number.")
    # A negative count of cpus asks the Slurm plugin to state none.
    return max(0, int(value))


def defined(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def known(resources: Any) -> dict[str, Any]:
    """Snakemake leaves a resource to be determined if it depends on the job's machine or files."""
    return {key: value for key, value in resources.items() if value != "<TBD>"}


def _check_cluster(resources: Mapping[str, Any]) -> None:
    for name in ("cluster", "clusters", "slurm_cluster"):
        if (cluster := resources.get(name)) and cluster != os.environ.get("SLURM_CLUSTERS"):
            raise ValueError(
                f"it sets {name}={cluster!r}, and allot follows the jobs of one cluster only. "
                f"To send all jobs there, set the variable SLURM_CLUSTERS={cluster}."
            )
