"""The tests that Snakemake offers to every executor plugin."""

import snakemake.common.tests

from snakemake_executor_plugin_allot import ExecutorSettings


class TestWorkflows(snakemake.common.tests.TestWorkflowsLocalStorageBase):
    __test__ = True

    def get_executor(self):
        return "allot"

    def get_executor_settings(self):
        return ExecutorSettings()
