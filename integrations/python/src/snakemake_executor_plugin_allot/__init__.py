"""`snakemake --executor allot`. Snakemake finds this package by its name."""

from snakemake_interface_executor_plugins.settings import CommonSettings

from .executor import Executor
from .settings import ExecutorSettings

__all__ = ["Executor", "ExecutorSettings", "common_settings"]

common_settings = CommonSettings(
    non_local_exec=True,
    implies_no_shared_fs=False,
    job_deploy_sources=False,
    # They go in the attempt's environment, where `ps` does not show them.
    pass_envvar_declarations_to_cmd=False,
    auto_deploy_default_storage_provider=False,
)
