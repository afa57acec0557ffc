"""The methods of `allot serve`, written once for the blocking client and the async one."""

import asyncio
import functools
import threading
import uuid
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from . import types as t
from .connection import Argument, Connection
from .errors import ServerEnded

P = ParamSpec("P")
R = TypeVar("R")


@dataclass
class Call(Generic[R]):
    """A call whose result is an R."""

    method: str
    params: dict[str, Any]
    undo: Callable[[Connection, Future[R]], object] | None = None
    """Runs if the caller stops waiting, so that nothing stays booked or running for nobody."""


class remote(Generic[P, R]):
    """Turns a function that describes a call into a method that makes it."""

    def __init__(self, describe: Callable[Concatenate[Any, P], Call[R]]) -> None:
        self.describe = describe

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    @overload
    def __get__(self, client: "Allot", owner: type) -> Callable[P, R]: ...
    @overload
    def __get__(self, client: "AsyncAllot", owner: type) -> Callable[P, Coroutine[Any, Any, R]]: ...
    def __get__(self, client: "Allot | AsyncAllot | None", owner: type) -> object:
        if client is None:
            return self
        describe = self.describe.__get__(client)
        return functools.wraps(describe)(lambda *a, **k: client._make(describe(*a, **k)))


def _identified(task: t.Task) -> t.Task:
    """`cancel` finds a task's call by its id."""
    return {**task, "id": task.get("id") or uuid.uuid4().hex}


class _Methods:
    def __init__(
        self,
        *flags: Argument,
        command: Sequence[Argument] | None = None,
        cwd: Argument | None = None,
        on_stop: Callable[[t.Stop], object] | None = None,
    ) -> None:
        """Starts `allot serve` with these flags, such as `"--plugin", "tower"`.

        `command` is how to run allot. The default is `$ALLOT_COMMAND`, or `allot`.
        `on_stop` is told of each attempt that is preempted, or stopped by a plugin.
        """

        def notify(method: str, params: Any) -> None:
            if on_stop and method in ("preempt", "stop"):
                stop: Any = {"cause": "preempted", **params}
                self._dispatch(functools.partial(on_stop, stop))

        self._is_closed = False
        self.connection = Connection(flags, command=command, cwd=cwd, on_notification=notify)

    def _dispatch(self, callback: Callable[[], object]) -> None:
        raise NotImplementedError

    def _close(self, status: t.RunStatus | None, wait: float | str | None = None) -> None:
        try:
            if not self._is_closed:
                self._is_closed = True
                self.connection.call("close", {"status": status, "wait": wait}).result()
        finally:
            self.connection.end()

    def _leave(self, error: BaseException | None) -> None:
        if error is None:
            return self._close(None)
        # The error in hand says more than that of a server which has gone.
        with suppress(ServerEnded):
            self._close("failed" if isinstance(error, Exception) else "cancelled")

    @remote
    def version(self) -> Call[t.Version]:
        return Call("version", {})

    @remote
    def run(
        self,
        task: t.Task,
        *,
        failures: Sequence[t.Failure] | None = None,
        group: t.Group | None = None,
        book: bool | None = None,
    ) -> Call[t.TaskResult]:
        """Takes a task's `command` through all its attempts. It needs `--executor`."""
        task = _identified(task)
        params = {"task": task, "failures": failures, "group": group, "book": book}
        return Call("run", params, lambda server, _: server.call("cancel", {"task": task}))

    @remote
    def prepare(self, task: t.Task, failures: Sequence[t.Failure] | None = None) -> Call[t.Attempt]:
        """Sizes a task's next attempt. Raises `Rejected` or `Misfit` if it cannot run."""
        return Call("prepare", {"task": task, "failures": failures})

    @remote
    def acquire(
        self,
        attempt: t.Attempt,
        *,
        resize: bool | None = None,
        held: Sequence[t.Unit] | None = None,
    ) -> Call[t.Lease]:
        """Waits for capacity. Run and report the lease's `attempt`."""
        params = {"attempt": attempt, "resize": resize, "held": held}
        return Call(
            "acquire", params, lambda server, _: server.call("release", {"attempt": attempt})
        )

    @remote
    def try_acquire(self, attempt: t.Attempt) -> Call[t.Lease | None]:
        """Takes capacity if the attempt can start now."""
        params = {"attempt": attempt}
        return Call("tryAcquire", params, lambda server, _: server.call("release", params))

    @remote
    def execute(self, attempt: t.Attempt) -> Call[t.Outcome]:
        """Runs the `command` of an attempt that has a lease. It needs `--executor`."""
        params = {"attempt": attempt}

        def undo(server: Connection, answer: Future[t.Outcome]) -> None:
            def report(_: object) -> None:
                if not answer.exception():
                    _call_aside(server, "report", {**params, "outcome": answer.result()})

            server.call("cancel", params)
            answer.add_done_callback(report)

        return Call("execute", params, undo)

    @remote
    def observe(self, attempt: t.Attempt, usage: t.Usage) -> Call[None]:
        """Tells plugins what a running attempt has used so far."""
        return Call("observe", {"attempt": {"id": attempt["id"]}, "usage": usage})

    @remote
    def report(self, attempt: t.Attempt, outcome: t.Outcome) -> Call[t.Verdict]:
        """Ends an attempt, records it and says what follows."""
        return Call("report", {"attempt": attempt, "outcome": outcome})

    @remote
    def cancel(self, attempt: t.Attempt | None = None, *, task: t.Task | None = None) -> Call[None]:
        """Ends an attempt's wait or its `execute`; or a task's `run` or `acquire_group`."""
        return Call("cancel", {"attempt": attempt, "task": task})

    @remote
    def release(
        self, attempt: t.Attempt | None = None, *, allocation: t.Allocation | None = None
    ) -> Call[None]:
        """Gives capacity back, with no record."""
        return Call("release", {"attempt": attempt, "allocation": allocation})

    @remote
    def acquire_group(
        self, task: t.Task, *, group: t.Group | None = None, held: Sequence[t.Unit] | None = None
    ) -> Call[t.Group]:
        """Waits for what a task declares, and holds it for tasks that are `run` in it."""
        task = _identified(task)

        def undo(server: Connection, answer: Future[t.Group]) -> None:
            def release(_: object) -> None:
                if not answer.exception():
                    _call_aside(server, "release", {"allocation": answer.result()["allocation"]})

            server.call("cancel", {"task": task})
            answer.add_done_callback(release)

        return Call("acquireGroup", {"task": task, "group": group, "held": held}, undo)

    @remote
    def explain(
        self,
        attempt: t.Attempt | None = None,
        *,
        shape: t.Shape | Sequence[t.Shape] | None = None,
        consumes: Sequence[t.Consumption] | None = None,
        strategy: t.Strategy | None = None,
    ) -> Call[t.Explanation]:
        """Says whether an attempt or a shape fits now, later or never, and why."""
        params = {"attempt": attempt, "shape": shape, "consumes": consumes, "strategy": strategy}
        return Call("explain", params)

    @remote
    def snapshot(self) -> Call[t.Snapshot]:
        """What waits, for what, and what runs where."""
        return Call("snapshot", {})

    @remote
    def set_plugins(self, plugins: Sequence[str | t.NamedPlugin] | None = None) -> Call[t.Policy]:
        """Changes the policy to these plugins, or else to what the config and flags now give."""
        return Call("setPlugins", {"plugins": plugins})

    @remote
    def allocate(
        self,
        shape: t.Shape | Sequence[t.Shape],
        *,
        consumes: Sequence[t.Consumption] | None = None,
        strategy: t.Strategy | None = None,
    ) -> Call[t.Allocation | None]:
        """Takes a shape from the cluster now, with no plugin and no record."""
        return Call("allocate", {"shape": shape, "consumes": consumes, "strategy": strategy})

    @remote
    def claim(self, paths: Sequence[str]) -> Call[t.Allocation | None]:
        """Takes these nodes or devices whole, if they are free."""
        return Call("claim", {"paths": paths})

    @remote
    def usage(self) -> Call[t.ClusterUsage]:
        return Call("usage", {})

    @remote
    def nodes(self) -> Call[list[t.NodeState]]:
        return Call("nodes", {})

    @remote
    def add(self, description: t.Vertex | Sequence[t.Vertex] | str) -> Call[list[str]]:
        """Lets nodes join, and gives their names."""
        return Call("add", {"description": description})

    @remote
    def remove(self, path: str) -> Call[None]:
        """Takes a node out. An attempt that runs there is stopped with `node-failure`."""
        return Call("remove", {"path": path})

    @remote
    def drain(
        self, path: str, from_: float | None = None, until: float | None = None
    ) -> Call[None]:
        """Keeps new attempts off a node: from now on, or between two times in milliseconds."""
        return Call("drain", {"path": path, "from": from_, "until": until})

    @remote
    def undrain(self, path: str) -> Call[None]:
        return Call("undrain", {"path": path})


def _call_aside(server: Connection, method: str, params: dict[str, Any]) -> None:
    """For the thread that reads answers, which must never wait to write."""
    threading.Thread(target=server.call, args=(method, params), daemon=True).start()


class Allot(_Methods):
    """The blocking client. Threads may share one. Use it in a `with`, which checks the version."""

    def _make(self, call: Call[R]) -> R:
        answer: Future[R] = self.connection.call(call.method, call.params)
        try:
            return answer.result()
        except KeyboardInterrupt:
            if call.undo:
                call.undo(self.connection, answer)
            raise

    def _dispatch(self, callback: Callable[[], object]) -> None:
        threading.Thread(target=callback, daemon=True).start()

    def close(self, status: t.RunStatus | None = None, *, wait: float | str | None = None) -> None:
        """Stops what still runs, after `wait` if given. Returns once the server has exited."""
        self._close(status, wait)

    def __enter__(self) -> Self:
        self.connection.check_version()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._leave(error)


class AsyncAllot(_Methods):
    """The client for asyncio. Use it in an `async with`, which checks the version."""

    _loop: asyncio.AbstractEventLoop

    async def _make(self, call: Call[R]) -> R:
        self._loop = asyncio.get_running_loop()
        answer: Future[R] = self.connection.call(call.method, call.params)
        try:
            return await asyncio.wrap_future(answer)
        except asyncio.CancelledError:
            if call.undo:
                call.undo(self.connection, answer)
            raise

    def _dispatch(self, callback: Callable[[], object]) -> None:
        self._loop.call_soon_threadsafe(callback)

    async def close(
        self, status: t.RunStatus | None = None, *, wait: float | str | None = None
    ) -> None:
        """Stops what still runs, after `wait` if given. Returns once the server has exited."""
        await asyncio.to_thread(self._close, status, wait)

    async def __aenter__(self) -> Self:
        await asyncio.to_thread(self.connection.check_version)
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await asyncio.to_thread(self._leave, error)
