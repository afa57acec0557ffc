"""Whether a rule only passes a size on as a number, or may compute something else by it."""

import dis
import re
from collections.abc import Iterator
from enum import Enum
from types import CodeType
from typing import Any

from snakemake.script import get_source
from snakemake.wrapper import get_script

from .commands import MARK, hides_failure, is_tested
from .view import NAMES, View


class Use(Enum):
    """Each value is the reason that a record gives for not lowering the size."""

    PASSED_ON = ""
    AT_LEAST = "with less, a number that the rule computes from it would be 0 or a fraction"
    HIDDEN = "the rule would hide a failure for lack of it"
    UNSEEN = "the rule's code reads it, and may branch on it"
    BRANCH = "the rule branches on it"
    SIZES_OTHERS = "the rule computes its other resources from it"


_NUMBER = re.compile(r"(\d+(?:\.\d+)?(?: [KMGT]B\b)?)")
_HANDED_ON = re.compile(r"(\w+) ?\([^()]*?(?<![\w.\"'])snakemake\s*[,)]")
_THREADS = re.compile(r"\b(?:threads|_cores)\b")
_COUNTS_CPUS = re.compile(
    r"\b(?:nproc|cpu_count|sched_getaffinity|(?:detect|available)Cores|_NPROCESSORS_ONLN)\b"
    r"|_NUM_THREADS\b|\b(?:SLURM|ALLOT)_\w*CPUS"
)
_PASS_ON = {"get_java_opts", "get_samtools_opts", "get_bcftools_opts"}
"""These helpers of the official wrappers only make flags of a size."""


def is_alike(declared: str | None, other: str | None) -> bool:
    """Whether two texts differ only in numbers, of which none is now 0 or a fraction."""
    if declared is None or other is None:
        return False
    before, after = _NUMBER.split(declared), _NUMBER.split(other)
    numbers = zip(before[1::2], after[1::2], strict=False)
    return before[::2] == after[::2] and all(
        a == b or (re.search("[1-9]", b) and ("." in a or "." not in b)) for a, b in numbers
    )


def use_of(view: View, field: str, amount: int) -> Use:
    """Renders the rule with less and with more of one field than the `amount` that it declares."""
    declared = view.rendered_at({})
    lower = [view.rendered_at({field: less}) for less in _below(field, amount)]
    higher = [view.rendered_at({field: amount * times}) for times in (4, 8, 16)]
    if declared is None or not all(is_alike(declared, one) for one in higher):
        return Use.BRANCH
    marked = _NUMBER.split(declared)
    words = marked[::2]
    alike = [_NUMBER.split(one) for one in lower if one and _NUMBER.split(one)[::2] == words]
    if len(alike) < len(lower):
        return Use.BRANCH
    above = [_NUMBER.split(one or "") for one in higher]
    for at in range(1, len(marked), 2):
        if any(one[at] != marked[at] for one in alike + above):
            # One that stops following the size, as `31 if mem_mb > 4000 else 21`, is a choice.
            if len({one[at] for one in above}) < len(above):
                return Use.BRANCH
            marked[at] = MARK

    if view.job.is_shell:
        is_unseen = is_tested("".join(marked))
    else:
        is_unseen = MARK in marked or _is_read(view.job, field)
    if is_unseen:
        return Use.UNSEEN
    if view.job.is_shell and hides_failure("".join(marked), [str(log) for log in view.job.log]):
        return Use.HIDDEN
    return Use.PASSED_ON if all(is_alike(declared, one) for one in lower) else Use.AT_LEAST


def reads_cpus(view: View, threads: int) -> bool:
    """Whether a rule has its threads in its command, params or code, or counts its cpus itself."""
    declared = view.rendered_at({})
    others = (view.rendered_at({"cpus": cpus}) for cpus in (1, 16 * threads))
    if declared is None or any(other != declared for other in others):
        return True
    if view.job.is_shell:
        return bool(_COUNTS_CPUS.search(declared))
    source = source_of(view.job)
    return source is None or any(one.search(source) for one in (_THREADS, _HANDED_ON, _COUNTS_CPUS))


def _below(field: str, amount: int) -> set[int]:
    """The least is what a policy could well choose."""
    least = {"memory": 1024 if amount > 1024 else amount // 2, "accelerator": 0}.get(field, 1)
    return {one for one in (least, least + 1, amount // 2, amount - 1) if least <= one < amount}


def _is_read(job: Any, field: str) -> bool:
    """Whether a rule's code does more with a field than put it into a command."""
    source = source_of(job)
    if source is None:
        return True
    # A function from elsewhere that is given the whole `snakemake` object may read any size.
    if set(_HANDED_ON.findall(source)) - _PASS_ON - set(re.findall(r"\bdef (\w+)", source)):
        return True
    names = "|".join(NAMES[field])
    own = "threads" if field == "cpus" else rf"resources\.(?:{names})"
    source = re.sub(rf"\{{(?:snakemake\.)?(?:{own})\}}", MARK, source)
    if is_tested(source) or (field == "cpus" and re.search(r"(?<![-\w])threads\b", source)):
        return True
    others = job.resources.keys() - NAMES[field]
    return any(name not in others for name in re.findall(r"resources\b\W*(?:get\W+)?(\w*)", source))


def source_of(job: Any) -> str | None:
    rule = job.rule
    workflow = rule.workflow
    if job.is_run:
        return " ".join(_words_of(rule.run_func.__code__))
    try:
        if rule.wrapper:
            prefix = workflow.workflow_settings.wrapper_prefix
            path = get_script(rule.wrapper, workflow.sourcecache, prefix)
            return str(get_source(path, workflow.sourcecache)[1])
        path = rule.script or rule.notebook
        return str(
            get_source(path, workflow.sourcecache, rule.basedir, job.wildcards, job.params)[1]
        )
    except Exception:
        # The job will say why it cannot be read, if that is so there too.
        return None


def _words_of(code: CodeType) -> Iterator[str]:
    """Snakemake keeps no whole source of a `run` block, but its code has each name and text."""
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            yield from _words_of(instruction.argval)
        elif isinstance(instruction.argval, str | tuple):
            yield str(instruction.argval)
