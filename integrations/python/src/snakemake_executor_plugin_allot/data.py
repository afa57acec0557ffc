"""What plugins are told of a job besides its request: its values, and the sizes of its inputs."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .request import defined

MOST_FILES_OF_FOLDER = 1000
MOST_VALUES = 5000
"""A config may hold a whole sample sheet, and goes with every job."""
LONGEST_TEXT = 1000
DEEPEST = 20


def data_of(job: Any) -> dict[str, Any]:
    """All of allot's `EngineData` but `files`. A group has no params or container of its own."""
    targets = job.get_target_spec()
    wildcards = {key: str(value) for one in targets for key, value in one.wildcards_dict.items()}
    first = next(iter(job.jobs)) if job.is_group() else job
    return defined(
        {
            "wildcards": wildcards,
            "params": plain(first.rule.workflow.config),
            "values": {} if job.is_group() else plain(by_name(job.params)),
            "container": None if job.is_group() else job.container_img_url,
        }
    )


def inputs_of(job: Any) -> dict[str, list[str]]:
    """Its input files, by the name of each input, or else by its position."""
    named = dict(enumerate(job.input)) if job.is_group() else by_name(job.input)
    return {
        str(name): [str(path) for path in (paths if isinstance(paths, list) else [paths])]
        for name, paths in named.items()
    }


def by_name(items: Any) -> dict[Any, Any]:
    return {name or at: item for at, (name, item) in enumerate(items._allitems())}


def measure(inputs: Mapping[str, list[str]]) -> tuple[int, dict[str, int]]:
    """The bytes in all, and in each input whose files are all on this machine."""
    sizes = {path: _size_of(path) for paths in inputs.values() for path in paths}
    known = {path: size for path, size in sizes.items() if size is not None}
    return sum(known.values()), {
        name: sum(known[path] for path in set(paths))
        for name, paths in inputs.items()
        if all(path in known for path in paths)
    }


def _size_of(path: str) -> int | None:
    if not os.path.isdir(path):
        return os.path.getsize(path) if os.path.isfile(path) else None
    files = (os.path.join(root, name) for root, _, names in os.walk(path) for name in names)
    some = itertools.islice(files, MOST_FILES_OF_FOLDER)
    return sum(os.path.getsize(file) for file in some if os.path.isfile(file))


def plain(value: object) -> Any:
    """As JSON, with text for what is not. Past a bound, the rest of a list or map is left out."""
    left = iter(range(MOST_VALUES))

    def first(items: Iterable[Any], depth: int) -> Iterator[Any]:
        # The outermost keys are all kept, so that one long list hides none of them.
        return (item for item, _ in zip(items, left, strict=False)) if depth else iter(items)

    def convert(one: object, depth: int) -> Any:
        if one is None or isinstance(one, int) or (isinstance(one, float) and math.isfinite(one)):
            return one
        if depth < DEEPEST and isinstance(one, Mapping):
            return {str(key): convert(item, depth + 1) for key, item in first(one.items(), depth)}
        if depth < DEEPEST and isinstance(one, list | tuple | set | frozenset):
            items = sorted(one, key=str) if isinstance(one, set | frozenset) else one
            return [convert(item, depth + 1) for item in first(items, depth)]
        return str(one)[:LONGEST_TEXT]

    return convert(value, 0)
