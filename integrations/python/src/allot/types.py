"""The values of `allot serve`, as plain dictionaries under the protocol's own keys.

Sizes are bytes and times are milliseconds. A task may also give them as text, such as "4 GB".
`npm run reference` writes this file.
"""

# ruff: noqa: E501, UP013
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict

Accelerator = TypedDict("Accelerator", {
    "count": "float",
    "type": NotRequired["str"],
    "memory": NotRequired["float"],
    "limit": NotRequired["float"],
})

AcceleratorInput = TypedDict("AcceleratorInput", {
    "count": "float",
    "type": NotRequired["str"],
    "memory": NotRequired["float | str"],
    "limit": NotRequired["int"],
})

Action = Literal["retry", "ignore", "finish", "terminate"]

Allocation = TypedDict("Allocation", {
    "id": NotRequired["str"],
    "nodes": "list[str]",
    "units": "list[Unit]",
})

Answer = TypedDict("Answer", {
    "action": "Literal['run', 'done', 'retry', 'ignore', 'finish', 'terminate']",
    "reason": NotRequired["str"],
    "cause": NotRequired["Cause"],
    "size": NotRequired["Size"],
})

Attempt = TypedDict("Attempt", {
    "id": "str",
    "taskId": "str",
    "task": "Task",
    "number": "int",
    "submit": "float",
    "failures": "list[Failure]",
    "reasons": "list[Reason]",
    "declared": "Resources",
    "resources": "Resources",
    "shape": "Shape",
    "consumes": "list[Consumption]",
    "priority": "float",
    "preemptible": "bool",
    "queue": NotRequired["str"],
    "expectedTime": NotRequired["float"],
    "requires": NotRequired["list[Term] | dict[str, Any]"],
    "prefers": NotRequired["list[list[Term] | dict[str, Any]] | list[Term] | dict[str, Any]"],
    "avoids": NotRequired["list[str] | str"],
    "strategy": NotRequired["Strategy"],
    "account": NotRequired["str"],
    "image": NotRequired["str"],
    "annotations": NotRequired["dict[str, Any]"],
    "executorOptions": NotRequired["dict[str, dict[str, Any]]"],
    "variant": NotRequired["str"],
    "env": "dict[str, str]",
    "alternatives": NotRequired["list[Attempt]"],
})

Cause = Literal["out-of-memory", "out-of-gpu-memory", "timeout", "out-of-disk", "preempted", "node-failure", "submit-error", "invalid", "cancelled", "error"]

ClusterUsage = TypedDict("ClusterUsage", {
    "resources": "list[ResourceUsage]",
    "meters": "list[MeterUsage]",
})

Consumption = TypedDict("Consumption", {
    "type": "str",
    "id": "str | float | bool",
    "level": NotRequired["float"],
    "amount": NotRequired["float | str"],
    "capacity": NotRequired["float | str"],
    "resource": NotRequired["Literal['cpus', 'memory', 'accelerator', 'tasks']"],
})

CountRange = TypedDict("CountRange", {
    "min": "int",
    "max": NotRequired["int"],
    "operator": NotRequired["Literal['+', '*', '^']"],
    "operand": NotRequired["int"],
})

Error = TypedDict("Error", {
    "code": "ErrorCode",
    "message": "str",
    "file": NotRequired["str"],
    "line": NotRequired["float"],
    "path": NotRequired["list[str | float]"],
    "plugin": NotRequired["str"],
    "hook": NotRequired["str"],
    "action": NotRequired["Action"],
})

ErrorCode = Literal["invalid-input", "unknown-plugin", "plugin-failed", "rejected", "misfit", "cancelled", "closed", "run-folder", "missing-input", "outcome-unknown"]

Explanation = TypedDict("Explanation", {
    "verdict": "Literal['fits', 'busy', 'impossible']",
    "reasons": "list[str]",
    "expectedStart": NotRequired["float"],
})

Failure = TypedDict("Failure", {
    "exitCode": NotRequired["int | None"],
    "signal": NotRequired["str | None"],
    "cause": "Cause",
    "message": NotRequired["str"],
    "output": NotRequired["str"],
    "start": NotRequired["float"],
    "complete": NotRequired["float"],
    "nativeId": NotRequired["str | float"],
    "hostname": NotRequired["str"],
    "nodes": NotRequired["list[str]"],
    "queue": NotRequired["str"],
    "workdir": NotRequired["str"],
    "acceleratorIds": NotRequired["list[str]"],
    "deviceMemory": NotRequired["float"],
    "usage": NotRequired["Usage"],
    "taskId": "str",
    "resources": "Resources",
    "annotations": NotRequired["dict[str, Any]"],
    "fellBack": NotRequired["bool"],
})

Group = TypedDict("Group", {
    "allocation": "Allocation",
    "shape": "Shape",
    "resources": "Resources",
})

InnerShape = TypedDict("InnerShape", {
    "type": "str",
    "count": NotRequired["float | str | CountRange"],
    "replicas": NotRequired["int | str | CountRange"],
    "size": NotRequired["float | str"],
    "unit": NotRequired["str"],
    "exclusive": NotRequired["bool"],
    "requires": NotRequired["Sequence[Term] | Mapping[str, Any]"],
    "with": NotRequired["Sequence[InnerShape] | InnerShape"],
})

Lease = TypedDict("Lease", {
    "attempt": "Attempt",
    "allocation": "Allocation",
    "env": "dict[str, str]",
})

MeterUsage = TypedDict("MeterUsage", {
    "type": "str",
    "capacity": "float",
    "used": "float",
    "free": "float",
    "id": "str",
})

NamedPlugin = TypedDict("NamedPlugin", {
    "name": "str",
    "options": NotRequired["Any"],
})

NodeState = TypedDict("NodeState", {
    "name": "str",
    "path": "str",
    "drained": "bool",
})

Order = TypedDict("Order", {
    "action": "Literal['stop', 'done']",
    "reduced": NotRequired["bool"],
})

Outcome = TypedDict("Outcome", {
    "exitCode": NotRequired["int | None"],
    "signal": NotRequired["str | None"],
    "cause": NotRequired["Cause"],
    "message": NotRequired["str"],
    "output": NotRequired["str"],
    "start": NotRequired["float"],
    "complete": NotRequired["float"],
    "nativeId": NotRequired["str | float"],
    "hostname": NotRequired["str"],
    "nodes": NotRequired["list[str]"],
    "queue": NotRequired["str"],
    "workdir": NotRequired["str"],
    "acceleratorIds": NotRequired["list[str]"],
    "deviceMemory": NotRequired["float"],
    "usage": NotRequired["Usage"],
    "result": NotRequired["Any"],
})

PipelineFailure = TypedDict("PipelineFailure", {
    "action": "Action",
    "request": NotRequired["PipelineRequest"],
    "forced": NotRequired["bool"],
    "refusedInArray": NotRequired["bool"],
})

PipelineRequest = TypedDict("PipelineRequest", {
    "resources": "ResourcesInput",
    "queue": NotRequired["str"],
    "limits": NotRequired["ResourcesInput"],
    "capacity": NotRequired["ResourcesInput"],
    "reducible": NotRequired["bool"],
    "notLowered": NotRequired["dict[str, str]"],
    "notChanged": NotRequired["dict[str, str]"],
    "scheduler": NotRequired["Scheduler"],
})

Policy = TypedDict("Policy", {
    "plugins": "list[str]",
})

Reason = TypedDict("Reason", {
    "plugin": "str",
    "field": "str",
    "from": NotRequired["Any"],
    "to": NotRequired["Any"],
    "reason": NotRequired["str"],
})

ResourceUsage = TypedDict("ResourceUsage", {
    "type": "str",
    "capacity": "float",
    "used": "float",
    "free": "float",
})

Resources = TypedDict("Resources", {
    "cpus": NotRequired["float"],
    "memory": NotRequired["float"],
    "disk": NotRequired["float"],
    "time": NotRequired["float"],
    "accelerator": NotRequired["Accelerator"],
})

ResourcesInput = TypedDict("ResourcesInput", {
    "cpus": NotRequired["float"],
    "memory": NotRequired["float | str"],
    "disk": NotRequired["float | str"],
    "time": NotRequired["float | str"],
    "accelerator": NotRequired["AcceleratorInput | float"],
})

RunStatus = Literal["completed", "incomplete", "failed", "cancelled"]

RunningAttempt = TypedDict("RunningAttempt", {
    "id": "str",
    "taskId": "str",
    "process": "str",
    "tag": NotRequired["str"],
    "name": "str",
    "labels": "list[str]",
    "attempt": "int",
    "submit": "float",
    "cpus": NotRequired["float"],
    "memory": NotRequired["float"],
    "disk": NotRequired["float"],
    "time": NotRequired["float"],
    "accelerator": NotRequired["float"],
    "acceleratorType": NotRequired["str"],
    "acceleratorMemory": NotRequired["float"],
    "queue": NotRequired["str"],
    "inputSize": NotRequired["float"],
    "readsCpus": NotRequired["bool"],
    "priority": NotRequired["float"],
    "account": NotRequired["str"],
    "image": NotRequired["str"],
    "variant": NotRequired["str"],
    "annotations": NotRequired["dict[str, Any]"],
    "declared": NotRequired["Resources"],
    "reasons": "list[Reason]",
    "start": "float",
    "nodes": "list[str]",
    "units": "list[Unit]",
    "usage": NotRequired["Usage"],
})

Scheduler = TypedDict("Scheduler", {
    "name": "str",
    "flags": NotRequired["str"],
    "follows": NotRequired["list[Literal['cpus', 'memory', 'disk', 'time', 'accelerator', 'queue']]"],
})

Shape = TypedDict("Shape", {
    "type": NotRequired["str"],
    "count": NotRequired["float | str | CountRange"],
    "replicas": NotRequired["int | str | CountRange"],
    "size": NotRequired["float | str"],
    "unit": NotRequired["str"],
    "exclusive": NotRequired["bool"],
    "requires": NotRequired["Sequence[Term] | Mapping[str, Any]"],
    "with": NotRequired["Sequence[InnerShape] | InnerShape"],
})

Sign = TypedDict("Sign", {
    "cause": "Cause",
    "message": "str",
})

Size = TypedDict("Size", {
    "resources": "Resources",
    "queue": NotRequired["str"],
    "reduced": "bool",
    "capped": NotRequired["bool"],
    "raised": NotRequired["bool"],
    "stated": NotRequired["list[Literal['cpus', 'memory', 'disk', 'time', 'accelerator', 'queue']]"],
    "inLine": NotRequired["bool"],
    "flags": NotRequired["list[str]"],
})

Snapshot = TypedDict("Snapshot", {
    "time": "float",
    "waiting": "list[WaitingAttempt]",
    "running": "list[RunningAttempt]",
})

Stop = TypedDict("Stop", {
    "attempt": "Attempt",
    "cause": "Cause",
    "message": NotRequired["str"],
})

Strategy = Literal["first", "pack", "spread", "tight"]

Task = TypedDict("Task", {
    "name": "str",
    "id": NotRequired["str"],
    "tag": NotRequired["str | float | bool"],
    "labels": NotRequired["Sequence[str] | str"],
    "variant": NotRequired["str"],
    "readsCpus": NotRequired["bool"],
    "resources": NotRequired["ResourcesInput"],
    "maxResources": NotRequired["ResourcesInput"],
    "expectedTime": NotRequired["float | str"],
    "shape": NotRequired["Sequence[Shape] | Shape"],
    "consumes": NotRequired["Sequence[Consumption]"],
    "uses": NotRequired["Mapping[str, str | float | Sequence[str | float] | Mapping[str, str | float | Sequence[str | float]]]"],
    "priority": NotRequired["float"],
    "preemptible": NotRequired["bool"],
    "queue": NotRequired["Sequence[str] | str"],
    "inputSize": NotRequired["float | str"],
    "command": NotRequired["str | Sequence[str | float | bool]"],
    "env": NotRequired["Mapping[str, str | float | bool]"],
    "cwd": NotRequired["str"],
    "requires": NotRequired["Sequence[Term] | Mapping[str, Any]"],
    "prefers": NotRequired["Sequence[Sequence[Term] | Mapping[str, Any]] | Sequence[Term] | Mapping[str, Any]"],
    "avoids": NotRequired["Sequence[str] | str"],
    "strategy": NotRequired["Strategy"],
    "account": NotRequired["str | float | bool"],
    "image": NotRequired["str"],
    "annotations": NotRequired["Mapping[str, Any]"],
    "executorOptions": NotRequired["Mapping[str, Mapping[str, Any]]"],
    "data": NotRequired["Any"],
})

TaskResult = TypedDict("TaskResult", {
    "status": "Literal['completed', 'failed', 'ignored', 'cancelled']",
    "action": "Literal['done', 'ignore', 'finish', 'terminate']",
    "error": NotRequired["Error"],
    "attempts": "list[TraceRecord]",
    "failures": "list[Failure]",
    "result": NotRequired["Any"],
})

Term = TypedDict("Term", {
    "name": NotRequired["str"],
    "field": NotRequired["str"],
    "match": NotRequired["str | float | bool | Sequence[str | float | bool]"],
    "value": NotRequired["str | float | bool | Sequence[str | float | bool]"],
    "min": NotRequired["float | str"],
    "max": NotRequired["float | str"],
    "exists": NotRequired["bool"],
    "and": NotRequired["Sequence[Term]"],
    "or": NotRequired["Sequence[Term]"],
    "not": NotRequired["str | float | bool | Sequence[str | float | bool] | Sequence[Term] | Term"],
})

TraceRecord = TypedDict("TraceRecord", {
    "id": "str",
    "taskId": "str",
    "process": "str",
    "tag": NotRequired["str"],
    "name": "str",
    "labels": "list[str]",
    "attempt": "int",
    "submit": "float",
    "cpus": NotRequired["float"],
    "memory": NotRequired["float"],
    "disk": NotRequired["float"],
    "time": NotRequired["float"],
    "accelerator": NotRequired["float"],
    "acceleratorType": NotRequired["str"],
    "acceleratorMemory": NotRequired["float"],
    "queue": NotRequired["str"],
    "inputSize": NotRequired["float"],
    "readsCpus": NotRequired["bool"],
    "priority": NotRequired["float"],
    "account": NotRequired["str"],
    "image": NotRequired["str"],
    "variant": NotRequired["str"],
    "annotations": NotRequired["dict[str, Any]"],
    "declared": NotRequired["Resources"],
    "reasons": "list[Reason]",
    "peakRss": NotRequired["float"],
    "peakVmem": NotRequired["float"],
    "realtime": NotRequired["float"],
    "cpuTime": NotRequired["float"],
    "rchar": NotRequired["float"],
    "wchar": NotRequired["float"],
    "readBytes": NotRequired["float"],
    "writeBytes": NotRequired["float"],
    "status": "Literal['COMPLETED', 'FAILED', 'ABORTED']",
    "exit": NotRequired["int"],
    "signal": NotRequired["str"],
    "cause": NotRequired["Cause"],
    "message": NotRequired["str"],
    "errorAction": NotRequired["Literal['RETRY', 'IGNORE', 'FINISH', 'TERMINATE']"],
    "errorReason": NotRequired["str"],
    "errorPlugin": NotRequired["str"],
    "stopped": NotRequired["bool"],
    "start": NotRequired["float"],
    "complete": "float",
    "duration": "float",
    "pcpu": NotRequired["float"],
    "nodes": "list[str]",
    "acceleratorIds": "list[str]",
    "nativeId": NotRequired["str"],
    "hostname": NotRequired["str"],
    "workdir": NotRequired["str"],
})

Unit = TypedDict("Unit", {
    "path": "str",
    "type": "str",
    "amount": "float",
})

Usage = TypedDict("Usage", {
    "peakRss": NotRequired["float"],
    "peakVmem": NotRequired["float"],
    "realtime": NotRequired["float"],
    "cpuTime": NotRequired["float"],
    "rchar": NotRequired["float"],
    "wchar": NotRequired["float"],
    "readBytes": NotRequired["float"],
    "writeBytes": NotRequired["float"],
})

Verdict = TypedDict("Verdict", {
    "action": "Literal['done', 'retry', 'ignore', 'finish', 'terminate']",
    "delay": NotRequired["float"],
    "reason": NotRequired["str"],
    "failures": "list[Failure]",
    "error": NotRequired["Error"],
})

Version = TypedDict("Version", {
    "version": "str",
    "protocol": "int",
    "methods": "list[str]",
})

Vertex = TypedDict("Vertex", {
    "type": "str",
    "count": NotRequired["int"],
    "names": NotRequired["Sequence[str | float | bool] | str | float | bool"],
    "size": NotRequired["float | str"],
    "unit": NotRequired["str"],
    "attributes": NotRequired["Mapping[str, str | float | bool | Sequence[str | float | bool]]"],
    "with": NotRequired["Sequence[Vertex] | Vertex"],
})

WaitingAttempt = TypedDict("WaitingAttempt", {
    "id": "str",
    "taskId": "str",
    "process": "str",
    "tag": NotRequired["str"],
    "name": "str",
    "labels": "list[str]",
    "attempt": "int",
    "submit": "float",
    "cpus": NotRequired["float"],
    "memory": NotRequired["float"],
    "disk": NotRequired["float"],
    "time": NotRequired["float"],
    "accelerator": NotRequired["float"],
    "acceleratorType": NotRequired["str"],
    "acceleratorMemory": NotRequired["float"],
    "queue": NotRequired["str"],
    "inputSize": NotRequired["float"],
    "readsCpus": NotRequired["bool"],
    "priority": NotRequired["float"],
    "account": NotRequired["str"],
    "image": NotRequired["str"],
    "variant": NotRequired["str"],
    "annotations": NotRequired["dict[str, Any]"],
    "declared": NotRequired["Resources"],
    "reasons": "list[Reason]",
    "waitingFor": "str",
    "expectedStart": NotRequired["float"],
})
