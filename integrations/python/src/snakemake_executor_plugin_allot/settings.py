"""The plugin's flags, such as `--allot-plugins`, and the flags of `allot serve` that they make."""

import os
import shlex
from dataclasses import dataclass, field
from typing import Optional

from snakemake_interface_executor_plugins.settings import ExecutorSettingsBase

# ruff: noqa: UP045 (Snakemake reads these annotations, and knows only Optional.)


@dataclass
class ExecutorSettings(ExecutorSettingsBase):
    plugins: list[str] = field(
        default_factory=list,
        metadata={
            "help": "allot's plugins, after those of its config: NAME, or NAME=JSON with options.",
            "metavar": "NAME",
            "nargs": "+",
        },
    )
    config: Optional[str] = field(
        default=None,
        metadata={
            "help": "allot's config (default: allot.config.* in the working directory).",
            "metavar": "FILE",
            # Snakemake changes its folder under --directory.
            "parse_func": os.path.abspath,
            "unparse_func": str,
        },
    )
    executor: Optional[str] = field(
        default=None,
        metadata={
            "help": "Where jobs run: local, slurm, a path or a package, with any =JSON of options "
            "(default: the config's, or local).",
            "metavar": "NAME",
        },
    )
    history_name: Optional[str] = field(
        default=None,
        metadata={
            "help": "Keep this run's history apart under a name, as for a run on test data.",
            "metavar": "NAME",
        },
    )
    flags: Optional[str] = field(
        default=None,
        metadata={
            "help": "More flags of allot serve, as in --allot-flags='--min-memory 512MB'.",
            "metavar": "FLAGS",
        },
    )

    def serve_flags(self) -> list[str]:
        return [
            "--engine",
            f"--executor={self.executor}" if self.executor else "--executor",
            *([f"--config={self.config}"] if self.config else []),
            *(f"--plugin={plugin}" for plugin in self.plugins),
            *shlex.split(self.flags or ""),
        ]
