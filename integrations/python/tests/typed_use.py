"""For mypy, to which a needless `ignore` is an error. So each marks a mistake that it finds."""

from typing import assert_type

from allot import Allot, AsyncAllot
from allot.types import Attempt, Lease


def blocking(allot: Allot) -> None:
    attempt = assert_type(allot.prepare({"name": "a", "resources": {"memory": "4 GB"}}), Attempt)
    assert_type(allot.try_acquire(attempt), Lease | None)
    allot.prepare({"name": "a", "memory": 4})  # type: ignore[typeddict-unknown-key]
    allot.report(attempt, {"cause": "oom"})  # type: ignore[typeddict-item]


async def awaiting(allot: AsyncAllot) -> None:
    attempt = assert_type(await allot.prepare({"name": "a"}), Attempt)
    allot.acquire(attempt)  # type: ignore[unused-coroutine]
