"""What a command does with a size, which stands in its text as `MARK`."""

import re
from collections.abc import Sequence

MARK = "\0"

_ASSIGNED = re.compile(r"""(?<![-\w])(\w+)=(?:[^\s;]*|"[^"\n]*|\$\(\([^\n;]*)\0""")
_TESTED = re.compile(
    r"""
    (?:\(\(|\$\[)(?:(?!\)\)).)*\0                       # arithmetic
    | \b(?:if|elif|while|until|case|expr|let)\s[^;\n]*\0
    | (?:\[|\btest)\s[^;\n\]]*\0[^;\n&|]*(?:&&|\|\|)    # a test that does more than fail or wait
      (?!\s*(?:[({][^\n)}]*)?\b(?:exit\ [1-9]|kill\b|sleep\b))
    | (?:echo|printf)\s[^;\n|]*\0[^;\n|]*\|\s*(?:bc|awk)\b
    | \b(?:awk\s|(?:perl|python3?|Rscript)\s+-[ce])[^\n|]*\0
    """,
    re.X,
)
_HIDES_STATUS = re.compile(r"\|\||[$<]\(|`|&\s*(?:$|wait\b)")
_IS_LAX = re.compile(r"\bset\s+\+")
_ERRORS_TO = re.compile(r"[2&]>>?\s*([^\s&>]\S*)|>\s*(\S+)\s+2>&1")


def is_tested(command: str) -> bool:
    """Whether it compares the size, or computes with it."""
    return bool(_TESTED.search(_with_variables(command)))


def hides_failure(command: str, logs: Sequence[str]) -> bool:
    """Whether what is told the size could run out, and neither a status nor a log would say so."""

    def hides(line: str) -> bool:
        files = ("".join(found) for found in _ERRORS_TO.findall(line))
        is_lost = any(not any(log in file for log in logs) for file in files)
        return is_lost and bool(_HIDES_STATUS.search(line) or _IS_LAX.search(command))

    return any(hides(line) for line in _with_variables(command).splitlines() if MARK in line)


def _with_variables(command: str) -> str:
    """Also marks each variable that is made from the size, and joins lines that go on."""
    command = command.replace("\\\n", " ")
    marked: set[str] = set()
    while names := set(_ASSIGNED.findall(command)) - marked:
        marked |= names
        command = re.sub(rf"(?<![-\w])(?:{'|'.join(names)})\b(?!=)", MARK, command)
    return command
