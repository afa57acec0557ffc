"""From a job of Snakemake's to a task of allot's, and from a size back to the job's command."""

import json
import shlex
from collections.abc import Collection
from functools import cached_property
from typing import Any

from allot.types import Cause, Size

from .branches import Use, is_alike, reads_cpus, use_of
from .data import data_of, inputs_of, measure
from .groups import resources_of_group
from .peaks import new_peak_file
from .request import Request, Site, defined, known, request_of
from .variants import variant_of
from .view import View, amounts_of

SHORT_OF = {"out-of-memory": "memory", "timeout": "time", "out-of-disk": "disk"}
TOLD = "@allot-told@"
"""Stands in a job's command for the first argument of `__main__`."""


class Work:
    """All that a job's attempts need. Raises `ValueError` for resources that cannot be obeyed."""

    def __init__(self, job: Any, command: str, site: Site) -> None:
        self._job = job
        self._command = command
        self._site = site
        self._view = None if job.is_group() else View(job)
        self._resources = self._read_resources()
        self._asked = request_of(self._resources, bool(job.input), site)
        self.id = str(job.jobid)
        self._task = task_of(job, self._asked)
        self._inputs = inputs_of(job)
        self.peak_file = new_peak_file()
        self.logs = [str(path) for path in job.log]
        self.updates = any("update" in getattr(path, "flags", ()) for path in job.output)
        """It changes an output in place, which only Snakemake can put back after a failure."""

    def task(self) -> dict[str, Any]:
        """It looks at files, so it is not for Snakemake's own thread."""
        size, files = measure(self._inputs)
        more = {"inputSize": size, "variant": variant_of(self._job), "readsCpus": self._reads_cpus}
        return {**self._task, **more, "data": {**self._task["data"], "files": files}}

    def request(self) -> dict[str, Any]:
        asked, site = self._asked, self._site
        uses = self._uses if site.has_policy else {}
        most = min(filter(None, [site.cores, site.max_threads]), default=None)
        cpus = asked.resources.get("cpus")
        return defined(
            {
                "resources": asked.resources,
                "queue": asked.queue,
                "limits": {"cpus": max(most, cpus)} if most and cpus and self._view else None,
                # A group's amounts are sums over its rules, and less could not be shared out.
                "reducible": bool(self._view) and not (self.updates or self._keeps_outputs),
                "notLowered": {field: use.value for field, use in uses.items() if use.value},
                "notChanged": asked.fixed,
                "scheduler": {"name": "slurm", "flags": asked.flags} if asked.flags else None,
            }
        )

    def has_grown(self) -> bool:
        """Whether a group that failed has left files by which its rules ask for more."""
        if self._view:
            return False
        resources = self._read_resources()
        asked = request_of(resources, bool(self._job.input), self._site)
        before, after = amounts_of(self._asked.resources), amounts_of(asked.resources)
        if after == before or any(after[field] < before[field] for field in before):
            return False
        self._resources, self._asked = resources, asked
        return True

    def lacked(self, size: Size, cause: Cause | None) -> set[str]:
        """What an attempt ran out of, unless it may have done so for the policy's sake."""
        field = SHORT_OF.get(cause or "")
        had, declared = amounts_of(size["resources"]), amounts_of(self._asked.resources)
        if not field or had[field] < declared[field]:
            return set()
        more_cpus = had["cpus"] - declared["cpus"]
        return set() if (more_cpus < 0 if field == "time" else more_cpus > 0) else {field}

    def command_for(self, size: Size, lacked: Collection[str]) -> str:
        """The job parses the Snakefile again, so it is told the size in literal amounts."""
        threads = max(1, self._resources["_cores"])
        told: dict[str, Any] = {
            "hasCores": self._site.cores is not None,
            "peakFile": self.peak_file,
        }
        if self._view:
            resources = self._view.resources_at(self._changes(self._view, size, lacked))
            told |= {"rule": self._job.rule.name, "resources": resources}
        else:
            told["groupCores"] = threads
        command = self._command.replace(TOLD, shlex.quote(json.dumps(told, default=str)), 1)
        # Snakemake would give it all that its machine shows, and that may depend on the size.
        return command if self._site.cores else f"{command} --cores {threads}"

    def _changes(self, view: View, size: Size, lacked: Collection[str]) -> dict[str, int]:
        """What the rule hears of. It may always have more than it is told."""
        declared = amounts_of(self._asked.resources)

        def is_told(field: str, amount: int) -> bool:
            if amount == declared[field] or field in [*self._asked.fixed, *size.get("stated", ())]:
                return False
            # Snakemake would pass fewer threads on to numerical libraries, whose sums depend on it.
            is_cut = field == "cpus" and amount < declared[field] and size["reduced"]
            if is_cut and not self._reads_cpus:
                return False
            use = self._uses.get(field, Use.PASSED_ON if self._job.is_shell else Use.UNSEEN)
            if use == Use.HIDDEN or (use == Use.UNSEEN and field in lacked):
                return amount > declared[field]
            return use in (Use.PASSED_ON, Use.AT_LEAST)

        def is_safe(changes: dict[str, int]) -> bool:
            return not changes or is_alike(view.rendered_at({}), view.rendered_at(changes))

        changes = {
            field: amount
            for field, amount in amounts_of(size["resources"]).items()
            if (amount or field == "accelerator")
            and is_told(field, amount)
            and is_safe({field: amount})
        }
        return changes if is_safe(changes) else {}

    @cached_property
    def _reads_cpus(self) -> bool:
        return not self._view or reads_cpus(self._view, max(1, self._resources["_cores"]))

    @cached_property
    def _uses(self) -> dict[str, Use]:
        if not self._view:
            return {}
        amounts = amounts_of(self._asked.resources)
        free = [field for field in amounts if amounts[field] and field not in self._asked.fixed]
        uses = {field: use_of(self._view, field, amounts[field]) for field in free}
        if "cpus" in uses and self._follows_threads(self._view, amounts["cpus"]):
            uses["cpus"] = Use.SIZES_OTHERS
        return uses

    def _follows_threads(self, view: View, threads: int) -> bool:
        """Whether the rule would ask for another memory, time, queue or flag with other threads."""

        def rest_at(cpus: int) -> object:
            asked = request_of(view.resources_at({"cpus": cpus}), bool(self._inputs), self._site)
            return {**asked.resources, "cpus": 0}, asked.queue, asked.slurm

        try:
            return any(rest_at(other) != rest_at(threads) for other in (1, 16 * threads))
        except Exception:
            return True

    @property
    def _keeps_outputs(self) -> bool:
        """Whether the job itself protects, caches or uploads them, before allot has judged it."""
        job = self._job
        is_cached = job.rule.workflow.workflow_settings.cache is not None
        return is_cached or bool(job.protected_output) or any(one.is_storage for one in job.output)

    def _read_resources(self) -> dict[str, Any]:
        job = self._job
        return known(job.resources) if self._view else resources_of_group(job, self._site)


def name_of(job: Any) -> str:
    """A pipe's group has a new name in each run, so a group is known by its rules."""
    return "+".join(sorted({target.rulename for target in job.get_target_spec()}))


def task_of(job: Any, asked: Request) -> dict[str, Any]:
    data = data_of(job)
    wildcards = data["wildcards"]
    return defined(
        {
            "name": name_of(job),
            "tag": ", ".join(f"{key}={value}" for key, value in wildcards.items()) or None,
            "account": asked.slurm.get("account"),
            "shape": asked.shape,
            "executorOptions": {"slurm": asked.slurm},
            "data": data,
        }
    )
