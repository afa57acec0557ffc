"""JSON-RPC with a child `allot serve`."""

import itertools
import json
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from .errors import AllotError, NotInstalled, ServerEnded, error_of

PROTOCOL = 2
"""The oldest protocol that has all of this client's methods."""

INSTALL = (
    "allot needs Node 20.19 or later. In a checkout of allot, run `npm ci && npm link`. "
    "If it is installed off the PATH, set ALLOT_COMMAND to its path."
)

Argument = str | os.PathLike[str]


class Connection:
    """Starts `allot serve` with these flags. Calls may overlap, and come from any thread.

    `on_notification` runs on the thread that reads the answers, so it must not wait for one.
    """

    def __init__(
        self,
        flags: Sequence[Argument] = (),
        *,
        command: Sequence[Argument] | None = None,
        cwd: Argument | None = None,
        on_notification: Callable[[str, Any], None] | None = None,
    ) -> None:
        program = command or [os.environ.get("ALLOT_COMMAND") or "allot"]
        try:
            # In its own session, a terminal's Ctrl-C reaches only the client, which then closes it.
            self._process = subprocess.Popen(
                [*program, "serve", *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=cwd,
                start_new_session=True,
            )
        except OSError as error:
            if cwd is not None and not os.path.isdir(cwd):
                raise
            raise NotInstalled(f"cannot start {program[0]}: {error.strerror}. {INSTALL}") from None
        assert self._process.stdin
        self._input = self._process.stdin
        self._on_notification = on_notification
        self._ids = itertools.count(1)
        self._open: dict[int, Future[Any]] = {}
        self._ending: str | None = None
        # Writing may block, and reading must go on meanwhile, so each has its own lock.
        self._calls_lock = threading.Lock()
        self._input_lock = threading.Lock()
        self._reader = threading.Thread(target=self._read, name="allot", daemon=True)
        self._reader.start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def call(self, method: str, params: Mapping[str, Any] | None = None) -> Future[Any]:
        """Sends a call. A parameter that is None counts as left out."""
        number = next(self._ids)
        request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params or {}}
        line = json.dumps(request, allow_nan=False, default=_plain).encode() + b"\n"
        if len(line) > 2**24:
            raise ValueError(f"this call of {method} is over 16 MB, which allot does not read.")
        answer: Future[Any] = Future()
        # The server will answer whatever the caller does, so the future cannot be cancelled.
        answer.set_running_or_notify_cancel()
        with self._calls_lock:
            if self._ending:
                answer.set_exception(ServerEnded(f"cannot call {method}: {self._ending}"))
                return answer
            self._open[number] = answer
        # If the pipe is broken or closed, the reader is about to fail the call.
        with self._input_lock, suppress(OSError, ValueError):
            self._input.write(line)
            self._input.flush()
        return answer

    def check_version(self) -> None:
        """Waits for the server to start, and ends it if it is too old."""
        try:
            protocol = self.call("version").result()["protocol"]
        except ServerEnded:
            raise
        except AllotError:
            protocol = 1
        except BaseException:
            self._end_input()
            raise
        if protocol < PROTOCOL:
            self.end()
            raise NotInstalled(
                f"this allot speaks protocol {protocol}, and the client needs {PROTOCOL}. "
                f"Upgrade it. {INSTALL}"
            )

    def end(self) -> None:
        """Ends the server's input, and waits for it to stop its attempts and exit."""
        self._end_input()
        self._reader.join()

    def _end_input(self) -> None:
        with self._input_lock, suppress(OSError):
            self._input.close()

    def _read(self) -> None:
        assert self._process.stdout
        try:
            with self._process.stdout as lines:
                for line in lines:
                    # A server that was killed may leave half a line.
                    if line.endswith(b"\n"):
                        self._take(line)
            ending = None
        except Exception as error:
            ending = f"allot serve was stopped, since an answer could not be handled: {error!r}"
        # The server may be a wrapper's child, and outlive it. The end of its input stops it too.
        threading.Thread(target=self._end_input, daemon=True).start()
        ending = ending or self._why_ended()
        with self._calls_lock:
            self._ending = ending
            unanswered, self._open = self._open, {}
        for answer in unanswered.values():
            answer.set_exception(ServerEnded(ending))

    def _take(self, line: bytes) -> None:
        if not line.startswith(b"{"):
            raise ValueError(f"it printed {line[:200]!r}, which is no part of the protocol")
        message = json.loads(line)
        if "method" in message:
            if self._on_notification:
                self._on_notification(message["method"], message["params"])
            return
        with self._calls_lock:
            answer = self._open.pop(message["id"])
        if error := message.get("error"):
            answer.set_exception(error_of(error["message"], error.get("data")))
        else:
            answer.set_result(message["result"])

    def _why_ended(self) -> str:
        try:
            status = self._process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            return "allot serve has closed its output."
        if status < 0:
            return f"allot serve was killed by {signal.Signals(-status).name}."
        if status > 0:
            return f"allot serve ended with exit status {status}. Any reason is on stderr, above."
        return "allot serve has been closed."


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")
