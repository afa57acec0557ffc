"""The resources that Snakemake's Slurm plugin passes to `sbatch` as they are."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

_GPU_FLAG = re.compile(
    r"(?:-G|--gpus(?:-per-node|-per-task)?=)(?:(?P<model>[^:]+):)?(?P<count>\d+)"
)
_GPU_GRES = re.compile(r"gpu(?::(?P<model>(?!\d+$)[^:]+))?(?::(?P<count>\d+))?")
_LAYOUT = {
    name: resource
    for resource, names in {
        "cpus_per_task": ("-c", "--cpus-per-task"),
        "cpus_per_gpu": ("--cpus-per-gpu",),
        "nodes": ("-N", "--nodes"),
        "tasks": ("-n", "--ntasks"),
        "tasks_per_node": ("--ntasks-per-node",),
        "tasks_per_gpu": ("--ntasks-per-gpu",),
        "slurm_partition": ("-p", "--partition"),
    }.items()
    for name in names
}


def sbatch_flags(resources: Mapping[str, Any]) -> list[str]:
    """Each flag is one word with its value."""
    # That plugin asks for a second pair of quotes around the whole.
    extra = re.sub(r"""^(['"])(.*)\1$""", r"\2", str(resources.get("slurm_extra") or "").strip())
    flags: list[str] = []
    for word in shlex.split(extra):
        if word.startswith("-") or not flags:
            flags.append(word)
        else:
            flags[-1] += f"={word}" if flags[-1].startswith("--") else word
    named = [name for name in ("constraint", "gres") if resources.get(name)]
    return [*flags, *(f"--{name}={resources[name]}" for name in named)]


def without_gpus(flags: list[str]) -> tuple[list[str], dict[str, Any]]:
    """Gives the GPUs that the flags ask for as resources, since allot hides all others."""
    kept: list[str] = []
    asked = None
    for flag in flags:
        if flag.startswith("--gres="):
            parts = {one: _GPU_GRES.fullmatch(one) for one in flag.partition("=")[2].split(",")}
            asked = next(filter(None, parts.values()), asked)
            if others := [one for one, gpu in parts.items() if not gpu]:
                kept.append(f"--gres={','.join(others)}")
        elif gpu := _GPU_FLAG.fullmatch(flag):
            asked = gpu
        else:
            kept.append(flag)
    return kept, {"gpu": asked["count"] or 1, "gpu_model": asked["model"]} if asked else {}


def without_layout(flags: list[str]) -> tuple[list[str], dict[str, Any]]:
    """Gives the flags for tasks, nodes and partition as resources, since allot sets its own."""
    kept: list[str] = []
    stated: dict[str, Any] = {}
    for flag in flags:
        name, value = flag.partition("=")[::2] if flag.startswith("--") else (flag[:2], flag[2:])
        if name in _LAYOUT:
            stated[_LAYOUT[name]] = value
        else:
            kept.append(flag)
    return kept, stated
