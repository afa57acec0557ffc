"""What a call can raise."""

from .types import Action, Error, ErrorCode


class AllotError(Exception):
    """Any error of allot's. `data` has its code and its place, if the server gave them."""

    def __init__(self, message: str, data: Error | None = None) -> None:
        super().__init__(message)
        self.data = data

    @property
    def code(self) -> ErrorCode | None:
        return self.data["code"] if self.data else None


class InvalidInput(AllotError):
    """A parameter is wrong."""


class Misfit(AllotError):
    """The cluster could never hold the task."""


class Rejected(AllotError):
    """A plugin refused the task."""

    @property
    def action(self) -> Action | None:
        return self.data.get("action") if self.data else None


class NotInstalled(AllotError):
    """There is no allot to start, or it is too old for this client."""


class ServerEnded(AllotError):
    """The server has exited, so the call will never be answered."""


_BY_CODE: dict[ErrorCode, type[AllotError]] = {
    "invalid-input": InvalidInput,
    "misfit": Misfit,
    "rejected": Rejected,
}


def error_of(message: str, data: Error | None) -> AllotError:
    kind = _BY_CODE.get(data["code"], AllotError) if data else AllotError
    return kind(message, data)
