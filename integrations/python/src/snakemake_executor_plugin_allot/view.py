"""What a rule would see of a size: its resources, its params and its command."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any

# Any Snakemake imports every plugin as it starts, and older ones have no `Resources`.
import snakemake.resources

from .request import MB, MINUTE, known

Amounts = Mapping[str, int]
"""By allot's fields, in Snakemake's units."""

NAMES = {
    "cpus": ("_cores",),
    "memory": ("mem_mb", "mem_mib", "mem", "mem_mb_per_cpu"),
    "disk": ("disk_mb", "disk_mib", "disk"),
    "time": ("runtime",),
    "accelerator": ("gpu", "nvidia_gpu"),
}
"""The resources by which a rule reads each field. The first is the usual one."""


def amounts_of(size: Mapping[str, Any]) -> dict[str, int]:
    """Rounding down, a tool is never told of more than it has. What is not set is 0."""
    units = {"cpus": 1, "memory": MB, "disk": MB, "time": MINUTE}
    flat = {field: size.get(field, 0) / unit for field, unit in units.items()}
    amounts = {field: amount and max(1, int(amount)) for field, amount in flat.items()}
    return {field: int(amount) for field, amount in amounts.items()} | {
        "accelerator": int(size.get("accelerator", {}).get("count", 0))
    }


class View:
    """Of one job, which it leaves as it is."""

    def __init__(self, job: Any) -> None:
        self.job = job
        self._declared = known(job.resources)
        self._as_list = type(job.resources)
        self._by_threads: dict[int, dict[str, Any]] = {}

    def resources_at(self, changes: Amounts) -> dict[str, Any]:
        """Those that are computed from `threads` follow them."""
        resources = dict(self._at(changes["cpus"]) if "cpus" in changes else self._declared)
        for field, amount in changes.items():
            usual, *others = NAMES[field]
            spelt = snakemake.resources.Resources.from_mapping({usual: amount})
            resources |= spelt.expand_items(constraints={}, evaluate=None)
            if field == "accelerator":
                resources |= {name: amount for name in others if name in resources}
        if "memory" in changes and "mem_mb_per_cpu" in resources:
            resources["mem_mb_per_cpu"] = changes["memory"] // max(1, resources["_cores"])
        return resources

    def rendered_at(self, changes: Amounts) -> str | None:
        """Its shell command, or else all that its code gets but the size. None if that fails."""
        job = self.job
        try:
            resources = self._as_list(fromdict={"tmpdir": "", **self.resources_at(changes)})
            params = self._params_with(_Job(resources)) if self._has_sized_params else job.params
            if job.is_shell:
                given = {"params": params, "resources": resources, "threads": resources._cores}
                return str(job.format_wildcards(job.rule.shellcmd, **given))
            sized = {name for names in NAMES.values() for name in names}
            return repr([*params, *(item for item in resources.items() if item[0] not in sized)])
        except Exception:
            # The workflow's own functions may raise anything at a size that they never expected.
            return None

    def _at(self, threads: int) -> dict[str, Any]:
        if threads not in self._by_threads:
            job, rule = self.job, copy.copy(self.job.rule)

            def apply(*args: Any, **given: Any) -> Any:
                more = {"threads": threads} if "threads" in given else {}
                return job.rule.apply_input_function(*args, **given | more)

            rule.apply_input_function = apply
            resources = rule.expand_resources(
                job.wildcards_dict, job.input, job.attempt, {"tmpdir"}
            )
            self._by_threads[threads] = known(resources) | {"_cores": threads}
        return self._by_threads[threads]

    @cached_property
    def _has_sized_params(self) -> bool:
        probe = _Job(self.job.resources)
        self._params_with(probe)
        return probe.was_read

    def _params_with(self, sized: "_Job") -> Any:
        job = self.job
        return job.rule.expand_params(job.wildcards_dict, job.input, job.output, sized)[0]


class _Job:
    """All that the functions of `params` can read of a job."""

    def __init__(self, resources: Any) -> None:
        self._resources = resources
        self.was_read = False

    @property
    def resources(self) -> Any:
        self.was_read = True
        return self._resources
