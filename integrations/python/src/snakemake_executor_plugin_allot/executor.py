"""What Snakemake calls. Each job is one coroutine, and Snakemake hears how that ends."""

import asyncio
import os
import shlex
import sys
import threading
from collections.abc import AsyncGenerator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from snakemake_interface_common import at_least_snakemake_version
from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
from snakemake_interface_executor_plugins.jobs import JobExecutorInterface

from allot import AllotError, Connection, ServerEnded
from allot.types import RunStatus

from .attempts import Attempts, Lost
from .jobs import TOLD, Work, name_of
from .preflight import refusals
from .request import Site
from .settings import ExecutorSettings

OLDEST = "9.16.3"
"""Earlier ones keep a rule's resources in another form."""
CHECK_EVERY = 0.1
"""Seconds. A check asks nothing of any scheduler."""


class Executor(RemoteExecutor):
    def __post_init__(self) -> None:
        if not at_least_snakemake_version(OLDEST):
            raise WorkflowError(f"allot needs Snakemake {OLDEST} or later. Upgrade it.")
        if self.workflow.remote_execution_settings.immediate_submit:
            raise WorkflowError("allot cannot work with --immediate-submit: it follows each job.")
        settings: ExecutorSettings = self.executor_settings or ExecutorSettings()
        cwd = str(self.workflow.workdir_init)
        try:
            self._server = Connection(settings.serve_flags(), cwd=cwd)
            self._site = self._start(settings)
        except AllotError as error:
            raise WorkflowError(f"allot could not start: {error}") from None

        # The rest of Snakemake's environment reaches jobs through the server's.
        env = {name: text for name, text in self.envvars().items() if os.environ.get(name) != text}
        self._attempts = Attempts(self._server, self._site, cwd, env, self.logger.info)
        self._endings: dict[int, Future[Lost | None]] = {}
        self._lost: set[int] = set()
        self._is_closed = False
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="allot jobs", daemon=True).start()

    def _start(self, settings: ExecutorSettings) -> Site:
        self._server.check_version()
        pipeline = os.path.realpath(self.workflow.main_snakefile)
        run = {"pipeline": pipeline, "profile": settings.history_name, "name": "snakemake"}
        try:
            started = self._server.call("start", run).result()
            executor = started["executor"]["name"]
            if started["executor"]["files"] == "none":
                raise AllotError(f'jobs on the executor "{executor}" do not see these files.')
            workflow: Any = self.workflow
            cores = workflow.resource_settings.cores
            site = Site(
                is_local=started["executor"]["files"] == "local",
                executor=executor,
                has_policy=bool(started["policy"]),
                cores=None if cores == sys.maxsize else cores,
                max_threads=workflow.resource_settings.max_threads,
            )
            if refused := list(refusals(workflow, site, self._server)):
                raise WorkflowError("\n".join(refused))
        except BaseException:
            self._server.end()
            raise
        policy = ", ".join(started["policy"]) or "none, so the run is only recorded"
        self.logger.info(f"allot: executor: {executor}. Plugins: {policy}.")
        return site

    def get_python_executable(self) -> str:
        python: str = super().get_python_executable()  # type: ignore[no-untyped-call]
        return f"{python} -m {__package__} {TOLD}"

    def additional_general_args(self) -> str:
        """What else a Snakefile may read as it is parsed, which must be the same in each job."""
        workflow: Any = self.workflow
        settings = workflow.resource_settings
        limits = [
            f"{name}={limit.value}"
            for name, limit in workflow.global_resources.items()
            if not name.startswith("_") and isinstance(limit.value, int)
        ]
        args = ["--jobs", str(settings.nodes), *(["--resources", *limits] if limits else [])]
        if settings.local_cores:
            args += ["--local-cores", str(settings.local_cores)]
        # Where --directory has overruled a Snakefile's `workdir`, it must do so in each job too.
        if os.getcwd() == self._attempts.cwd:
            args += ["--directory", os.getcwd()]
        return shlex.join(args)

    def get_resource_declarations(self, job: JobExecutorInterface) -> str:
        """Before 9.4 the interface passes these as `--resources`, in the place of the user's."""
        return ""

    def run_job(self, job: JobExecutorInterface) -> None:
        try:
            work = Work(job, self.format_job_exec(job), self._site)
        except ValueError as error:
            problem = f"allot cannot run the rule {name_of(job)}: {error}"
            self._report(SubmittedJobInfo(job), Lost(problem))
            return
        # Snakemake marks the outputs as incomplete here, which must come before any is made.
        self.report_job_submission(SubmittedJobInfo(job))
        ending = asyncio.run_coroutine_threadsafe(self._attempts.make(work), self._loop)
        self._endings[job.jobid] = ending

    async def check_active_jobs(  # type: ignore[override]
        self, active_jobs: list[SubmittedJobInfo]
    ) -> AsyncGenerator[SubmittedJobInfo, None]:
        for info in active_jobs:
            jobid = info.job.jobid
            ending = self._endings.get(jobid)
            if self._is_closed or not ending or not ending.done():
                yield info
                continue
            try:
                lost = self._endings.pop(jobid).result()
            except AllotError as error:
                raise WorkflowError(f"The run stops, since allot failed: {error}") from None
            if lost:
                self._report(info, lost)
            else:
                self._lost.discard(jobid)
                self.report_job_success(info)

    def _report(self, info: SubmittedJobInfo, lost: Lost) -> None:
        self._lost.add(info.job.jobid)
        if info.job.is_group():
            # Snakemake drops the message of a group.
            self.logger.error(lost.message)
        logs = [os.path.join(lost.workdir, "stderr")] if lost.workdir else []
        self.report_job_error(info, msg=f"{lost.message}\n", aux_logs=logs)

    async def sleep(self) -> None:
        await asyncio.sleep(CHECK_EVERY)

    def cancel_jobs(self, active_jobs: list[SubmittedJobInfo]) -> None:
        self._close("cancelled")

    def shutdown(self) -> None:
        self._close("failed" if self._lost or self._endings else "completed")
        super().shutdown()  # type: ignore[no-untyped-call]

    def _close(self, status: RunStatus) -> None:
        """The server stops whatever still runs."""
        if self._is_closed:
            return
        self._is_closed = True
        try:
            with suppress(ServerEnded):
                closed = self._server.call("close", {"status": status}).result()
                self.logger.info("\n".join(closed["summary"]))
        finally:
            self._server.end()
            asyncio.run_coroutine_threadsafe(_stop_loop(), self._loop)


async def _stop_loop() -> None:
    """With the server gone, each job's coroutine ends at its next call."""
    await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
    asyncio.get_running_loop().stop()
