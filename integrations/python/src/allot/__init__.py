"""A client of `allot serve`. The types of its values are in `allot.types`."""

from .client import Allot, AsyncAllot
from .connection import Connection
from .errors import AllotError, InvalidInput, Misfit, NotInstalled, Rejected, ServerEnded

__all__ = [
    "Allot",
    "AllotError",
    "AsyncAllot",
    "Connection",
    "InvalidInput",
    "Misfit",
    "NotInstalled",
    "Rejected",
    "ServerEnded",
]
