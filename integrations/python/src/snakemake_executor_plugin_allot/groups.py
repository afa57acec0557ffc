"""What a group job needs, where Snakemake cannot tell because a rule's inputs are not made yet."""

import copy
import os
from typing import Any

from snakemake.io import IOFile

from .request import Site, known


def resources_of_group(group: Any, site: Site) -> dict[str, Any]:
    """Snakemake leaves such a rule out of its sums. Here a missing input counts as the largest."""
    present = [path for job in group.jobs for path in job.input if os.path.isfile(path)]
    largest = str(max(present, key=os.path.getsize, default=os.devnull))
    whole = copy.copy(group)
    whole.toposorted = [[_Member(job, largest) for job in level] for level in group.toposorted]
    whole._resources = None
    resources = known(whole.resources)
    for name in ("mem_mb", "runtime") if site.is_local else ():
        if not all(known(one.resources).get(name) for level in whole.toposorted for one in level):
            # The others' amount would be enforced on a rule that has no limit.
            resources.pop(name, None)
    return resources


class _Member:
    """All that Snakemake reads of a job to add up its group's resources."""

    def __init__(self, job: Any, stand_in: str) -> None:
        self.pipe_group = job.pipe_group
        paths = [
            path if path.is_storage or _is_made(path) else IOFile(stand_in, rule=job.rule)
            for path in job.input
        ]
        inputs = type(job.input)(paths)
        inputs._take_names(job.input._get_names())
        try:
            self.resources = job.rule.expand_resources(
                job.wildcards_dict, inputs, job.attempt, {"tmpdir"}
            )
        except Exception:
            # A function that reads its input may not understand another file.
            self.resources = job.resources


def _is_made(path: str) -> bool:
    """A pipe exists, but whoever opens it waits for ever."""
    return os.path.isfile(path) or os.path.isdir(path)
