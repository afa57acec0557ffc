"""A digest of what a rule does, which is the same for all its jobs.

It is made from the rule and never from a job's values, so that a sample's own read group or path
is no part of it. Of the config, it has only what the rule names: a new sample sheet is no change.
"""

import dis
import functools
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from .branches import source_of
from .data import plain

_WORD = re.compile(r"\w+")
_FIELD = re.compile(r"\{([^{}]*)\}")
_ADDRESS = re.compile(r" at 0x[\da-f]+")
_SCALAR = str | int | float | None
_texts: dict[Any, str] = {}


def variant_of(job: Any) -> str:
    members = job.jobs if job.is_group() else [job]
    for member in members:
        if member.rule not in _texts:
            _texts[member.rule] = _text_of(member)
    texts = sorted({_texts[member.rule] for member in members})
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:12]


def _text_of(job: Any) -> str:
    rule = job.rule
    scope = rule.run_func.__globals__
    parts = _Parts()
    if job.is_shell:
        parts.add(rule.shellcmd)
        for name in _WORD.findall(" ".join(_FIELD.findall(rule.shellcmd))):
            parts.words.add(name)
            parts.add_global(name, scope)
    elif job.is_run:
        parts.add(rule.run_func)
    else:
        source = source_of(job) or ""
        parts.found += [str(rule.wrapper), source]
        parts.words.update(_WORD.findall(source))
    modules = rule.env_modules and list(rule.env_modules.names)
    for one in [*rule.params, rule.container_img, modules]:
        parts.add(one)
    environment = Path(str(rule.basedir), str(rule.conda_env))
    if os.path.isfile(environment):
        parts.found.append(environment.read_text(errors="replace"))
    else:
        parts.add(rule.conda_env)
    named = list(_named_in(scope.get("config", {}), parts.words))
    return _ADDRESS.sub("", json.dumps([parts.found, named]))


class _Parts:
    """Values and code, with the functions and the single values that the code names."""

    def __init__(self) -> None:
        self.found: list[Any] = []
        self.words: set[str] = set()
        """Those that may be keys of the config."""
        self._seen: set[object] = set()

    def add(self, value: object) -> None:
        if isinstance(value, functools.partial):
            for one in (value.func, *value.args, *value.keywords.values()):
                self._follow(one)
        elif not isinstance(value, FunctionType):
            self.found.append(plain(value))
        elif value not in self._seen:
            self._seen.add(value)
            self._add_code(value.__code__, value.__globals__)
            for default in value.__defaults__ or ():
                self._follow(default)
            for cell in value.__closure__ or ():
                # A cell is empty if its variable was never set.
                with suppress(ValueError):
                    self._follow(cell.cell_contents)

    def add_global(self, name: str, scope: Mapping[str, Any]) -> None:
        """A library's function is no part of a rule."""
        value = scope.get(name)
        if not callable(value) or getattr(value, "__globals__", None) is scope:
            self._follow(value)

    def _follow(self, value: object) -> None:
        """A list, map or table that code looks a sample up in is the samples' own."""
        if isinstance(value, str):
            self.words.update(_WORD.findall(value))
        if isinstance(value, _SCALAR | FunctionType | functools.partial):
            self.add(value)

    def _add_code(self, code: CodeType, scope: Mapping[str, Any]) -> None:
        self.found.append([code.co_code.hex(), code.co_names])
        for instruction in dis.get_instructions(code):
            if instruction.opname == "LOAD_GLOBAL":
                self.add_global(instruction.argval, scope)
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                self._add_code(constant, scope)
            else:
                self.found.append(plain(constant))
                self.words.update(_WORD.findall(str(constant)))


def _named_in(config: Mapping[Any, Any], words: set[str]) -> Iterator[Any]:
    """The single values that these words lead to."""
    for key in sorted(config, key=str):
        if words.issuperset(_WORD.findall(str(key))):
            value = config[key]
            if isinstance(value, Mapping):
                yield from _named_in(value, words)
            elif isinstance(value, _SCALAR):
                yield [str(key), plain(value)]
