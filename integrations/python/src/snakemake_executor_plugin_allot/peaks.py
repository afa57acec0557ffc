"""A floor under a job's peak. An executor samples memory, and so can miss a process's last moments.

The kernel keeps the true peak of the largest process that the job's Snakemake has waited for.
"""

import os
import resource
import sys
import uuid
from contextlib import suppress
from pathlib import Path

from allot.types import Outcome

_UNIT = 1 if sys.platform == "darwin" else 1024


def new_peak_file() -> str:
    return os.path.abspath(f".snakemake/allot-peak-{uuid.uuid4().hex}")


def write_peak(file: str) -> None:
    """For the job's Snakemake, as it ends."""
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    # A child starts with its parent's figure, so only a larger one is known to be its own.
    peak = own + largest if largest > own else own
    with suppress(OSError):
        Path(file).write_text(str(peak * _UNIT))


def with_peak(outcome: Outcome, file: str, memory: float | None) -> Outcome:
    """The kernel's figure includes mapped files, so it counts only up to the job's `memory`."""
    try:
        floor = int(Path(file).read_text())
        os.remove(file)
    except (OSError, ValueError):
        return outcome
    usage = outcome.get("usage", {})
    if "peakRss" not in usage:
        # The largest process alone would read low for a job that has several.
        return outcome
    peak = max(usage["peakRss"], min(floor, int(memory or floor)))
    return {**outcome, "usage": {**usage, "peakRss": peak}}
