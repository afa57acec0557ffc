"""Finds, before the first job starts, the rules whose resources cannot be obeyed."""

from collections.abc import Iterator
from typing import Any

from allot import Connection, InvalidInput

from .jobs import task_of
from .request import Site, known, request_of

NOT_NEEDED = {"tmpdir", "mem_mb", "disk_mb"}
"""These are always valid, and by default they look at every input file."""


def refusals(workflow: Any, site: Site, server: Connection) -> Iterator[str]:
    """One for each such rule. A job that only a checkpoint reveals is refused at its turn."""
    refused: set[str] = set()
    seen: set[str] = set()
    for job in workflow.dag.needrun_jobs():
        if job.is_local or job.rule.name in refused:
            continue
        try:
            # `job.resources` would keep what it finds while the inputs are missing.
            resources = job.rule.expand_resources(job.wildcards_dict, job.input, 1, NOT_NEEDED)
        except Exception:
            # The rule's functions may need its inputs.
            continue
        try:
            asked = request_of(known(resources), bool(job.input), site)
            if site.is_slurm and "args" in asked.slurm and repr(asked.slurm) not in seen:
                seen.add(repr(asked.slurm))
                call = {
                    "id": "preflight",
                    "task": task_of(job, asked),
                    "request": {"resources": {}},
                }
                server.call("size", call).result()
                server.call("discard", {"id": "preflight"}).result()
        except (ValueError, InvalidInput) as error:
            refused.add(job.rule.name)
            yield f"allot cannot run the rule {job.rule.name}: {error}"
