"""The values of `allot serve`, as plain dictionaries under the protocol's own keys.

Sizes are bytes and times are milliseconds. A task may also give them as text, such as "4 GB".
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, Required, TypedDict

Action = Literal["retry", "ignore", "finish", "terminate"]
Cause = Literal[
    "out-of-memory",
    "out-of-gpu-memory",
    "timeout",
    "out-of-disk",
    "preempted",
    "node-failure",
    "submit-error",
    "cancelled",
    "error",
]
ErrorCode = Literal[
    "invalid-input",
    "unknown-plugin",
    "plugin-failed",
    "rejected",
    "misfit",
    "cancelled",
    "closed",
    "run-folder",
    "missing-input",
]
RunStatus = Literal["completed", "incomplete", "failed", "cancelled"]
Strategy = Literal["first", "pack", "spread", "tight"]
Scalar = str | float | bool


class AcceleratorInput(TypedDict, total=False):
    count: Required[float]
    type: str
    memory: float | str
    limit: int


class ResourcesInput(TypedDict, total=False):
    cpus: float
    memory: float | str
    disk: float | str
    time: float | str
    accelerator: AcceleratorInput | float


class Accelerator(TypedDict, total=False):
    count: Required[float]
    type: str
    memory: float
    limit: float


class Resources(TypedDict, total=False):
    cpus: float
    memory: float
    disk: float
    time: float
    accelerator: Accelerator


Term = TypedDict(
    "Term",
    {
        "name": str,
        "field": str,
        "match": Scalar | Sequence[Scalar],
        "value": Scalar | Sequence[Scalar],
        "min": float | str,
        "max": float | str,
        "exists": bool,
        "and": Sequence["Term"],
        "or": Sequence["Term"],
        "not": "Scalar | Sequence[Scalar] | Term | Sequence[Term]",
    },
    total=False,
)


class CountRange(TypedDict, total=False):
    min: Required[int]
    max: int
    operator: Literal["+", "*", "^"]
    operand: int


Shape = TypedDict(
    "Shape",
    {
        "type": str,
        "count": float | str | CountRange,
        "replicas": int | str | CountRange,
        "size": float | str,
        "unit": str,
        "exclusive": bool,
        "requires": Sequence[Term],
        "with": "InnerShape | Sequence[InnerShape]",
    },
    total=False,
)

InnerShape = TypedDict(
    "InnerShape",
    {
        "type": Required[str],
        "count": float | str | CountRange,
        "replicas": int | str | CountRange,
        "size": float | str,
        "unit": str,
        "exclusive": bool,
        "requires": Sequence[Term],
        "with": "InnerShape | Sequence[InnerShape]",
    },
    total=False,
)

Vertex = TypedDict(
    "Vertex",
    {
        "type": Required[str],
        "count": int,
        "names": str | Sequence[str],
        "size": float | str,
        "unit": str,
        "attributes": Mapping[str, Scalar | Sequence[Scalar]],
        "with": "Vertex | Sequence[Vertex]",
    },
    total=False,
)


class Consumption(TypedDict, total=False):
    type: Required[str]
    id: Required[str]
    level: float
    amount: float | str


class _Patchable(TypedDict, total=False):
    requires: Term | Sequence[Term]
    prefers: Term | Sequence[Term | Sequence[Term]]
    strategy: Strategy
    account: str
    annotations: Mapping[str, Any]
    executorOptions: Mapping[str, Mapping[str, Any]]


class Task(_Patchable, total=False):
    name: Required[str]
    id: str
    tag: str
    labels: Sequence[str]
    resources: ResourcesInput
    maxResources: ResourcesInput
    expectedTime: float | str
    shape: Shape | Sequence[Shape]
    consumes: Sequence[Consumption]
    uses: Mapping[str, str | Sequence[str] | Mapping[str, str | Sequence[str]]]
    priority: float
    preemptible: bool
    queue: str | Sequence[str]
    inputSize: float | str
    command: str | Sequence[str]
    env: Mapping[str, str]
    cwd: str
    data: Any


class Usage(TypedDict, total=False):
    peakRss: float
    peakVmem: float
    realtime: float
    cpuTime: float
    rchar: float
    wchar: float
    readBytes: float
    writeBytes: float


class _Ending(TypedDict, total=False):
    exitCode: int | None
    signal: str | None
    message: str
    output: str
    start: float
    complete: float
    nativeId: str
    hostname: str
    nodes: list[str]
    queue: str
    workdir: str
    acceleratorIds: list[str]
    deviceMemory: float
    usage: Usage


class Outcome(_Ending, total=False):
    """A failure if it has a non-zero `exitCode`, a `signal` or a `cause`."""

    cause: Cause
    result: Any


class Failure(_Ending):
    cause: Cause
    taskId: str
    resources: Resources
    annotations: NotRequired[dict[str, Any]]


Reason = TypedDict(
    "Reason",
    {"plugin": Required[str], "field": Required[str], "from": Any, "to": Any, "reason": str},
    total=False,
)


class Attempt(_Patchable):
    id: str
    taskId: str
    task: Task
    number: int
    submit: float
    failures: list[Failure]
    reasons: list[Reason]
    declared: Resources
    resources: Resources
    shape: Shape
    consumes: list[Consumption]
    priority: float
    preemptible: bool
    env: dict[str, str]
    queue: NotRequired[str]
    expectedTime: NotRequired[float]
    alternatives: NotRequired[list["Attempt"]]


class Unit(TypedDict):
    path: str
    type: str
    amount: float


class Allocation(TypedDict):
    id: NotRequired[str]
    nodes: list[str]
    units: list[Unit]


class Lease(TypedDict):
    attempt: Attempt
    allocation: Allocation
    env: dict[str, str]


class Group(TypedDict):
    allocation: Allocation
    shape: Shape
    resources: Resources


class Error(TypedDict, total=False):
    code: Required[ErrorCode]
    message: Required[str]
    file: str
    line: float
    path: list[str | float]
    plugin: str
    hook: str
    action: Action


class Verdict(TypedDict, total=False):
    action: Required[Literal["done", Action]]
    failures: Required[list[Failure]]
    delay: float
    reason: str
    error: Error


class Explanation(TypedDict):
    verdict: Literal["fits", "busy", "impossible"]
    reasons: list[str]
    expectedStart: NotRequired[float]


class _OpenRecord(TypedDict, total=False):
    id: Required[str]
    taskId: Required[str]
    process: Required[str]
    name: Required[str]
    labels: Required[list[str]]
    attempt: Required[int]
    submit: Required[float]
    reasons: Required[list[Reason]]
    tag: str
    cpus: float
    memory: float
    disk: float
    time: float
    accelerator: float
    acceleratorType: str
    acceleratorMemory: float
    queue: str
    inputSize: float
    priority: float
    account: str
    annotations: dict[str, Any]


class TraceRecord(_OpenRecord, Usage, total=False):
    status: Required[Literal["COMPLETED", "FAILED", "ABORTED"]]
    complete: Required[float]
    duration: Required[float]
    nodes: Required[list[str]]
    acceleratorIds: Required[list[str]]
    exit: int
    signal: str
    cause: Cause
    message: str
    errorAction: Literal["RETRY", "IGNORE", "FINISH", "TERMINATE"]
    errorReason: str
    errorPlugin: str
    start: float
    pcpu: float
    nativeId: str
    hostname: str
    workdir: str


class TaskResult(TypedDict):
    status: Literal["completed", "failed", "ignored", "cancelled"]
    action: Literal["done", "ignore", "finish", "terminate"]
    attempts: list[TraceRecord]
    error: NotRequired[Error]
    result: NotRequired[Any]


class WaitingAttempt(_OpenRecord):
    waitingFor: str
    expectedStart: NotRequired[float]


class RunningAttempt(_OpenRecord):
    start: float
    nodes: list[str]
    units: list[Unit]
    usage: NotRequired[Usage]


class Snapshot(TypedDict):
    time: float
    waiting: list[WaitingAttempt]
    running: list[RunningAttempt]


class ResourceUsage(TypedDict):
    type: str
    capacity: float
    used: float
    free: float


class MeterUsage(ResourceUsage):
    id: str


class ClusterUsage(TypedDict):
    resources: list[ResourceUsage]
    meters: list[MeterUsage]


class NodeState(TypedDict):
    name: str
    path: str
    drained: bool


class Version(TypedDict):
    version: str
    protocol: int
    methods: list[str]


class Stop(TypedDict):
    """An attempt that the client must stop and report. A preemption has the cause `preempted`."""

    attempt: Attempt
    cause: Cause
    message: NotRequired[str]
