"""How a rule's own command ended. The Snakemake around it exits 1, whatever that was."""

import os
import re
import signal
from collections.abc import Iterable, Iterator

from allot.types import Outcome

LOG_TAIL = 512 * 1024
MOST_LOGS = 8

# The words of Python's CalledProcessError, which Snakemake prints.
_ENDING = re.compile(
    r"' (?:returned non-zero exit status (\d+)|died with <Signals\.(\w+): \d+>)\.$", re.M
)
# What Snakemake prints before it starts the command, and after the exception.
_CHATTER = re.compile(
    r"\A.*^ +resources: [^\n]*$|^(\[[^\n]*\]\nError in rule |Shutting down, ).*?(?=^allot: |\Z)",
    re.M | re.S,
)


def is_failure(outcome: Outcome) -> bool:
    return bool(outcome.get("exitCode") or outcome.get("signal") or outcome.get("cause"))


def of_rule(outcome: Outcome, logs: Iterable[str]) -> Outcome:
    """Gives a failure the command's own exit status and words, and the ends of the rule's logs."""
    if "message" in outcome:
        outcome = {**outcome, "message": _CHATTER.sub("", outcome["message"]).strip()}
    if outcome.get("exitCode") != 1 or "cause" in outcome:
        return outcome
    printed = outcome.get("output", "")
    # Snakemake rewords an exception of a `run` block, and allot knows Python's own form.
    printed = re.sub(r"^(\w*MemoryError) in file ", r"\1: in file ", printed, flags=re.M)
    tails = map(_tail, list(logs)[:MOST_LOGS])
    told: Outcome = {**outcome, "output": "\n".join([printed, *tails])}
    if endings := _ENDING.findall(printed):
        status, name = endings[-1]
        told["exitCode"] = int(status) if status else 128 + signal.Signals[name]
    return told


def parts_of(logs: Iterable[str]) -> Iterator[str]:
    """All of each log, in whole lines. A script may go on for long after a tool has died."""
    for path in filter(os.path.isfile, logs):
        with open(path, encoding="utf-8", errors="replace") as log:
            while lines := log.readlines(LOG_TAIL):
                yield "".join(lines)


def _tail(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as log:
        start = log.seek(max(0, os.path.getsize(path) - LOG_TAIL))
        text = log.read(LOG_TAIL).decode(errors="replace")
    # A line that was cut may hold part of a secret, which masking would not know.
    return text.partition("\n")[2] if start else text
