"""The client's methods and types, against the JSON Schema of the protocol."""

import copy
import inspect
import json
import re
import types
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

import pytest
from conftest import ROOT

from allot import Allot, client
from allot import types as t

SCHEMA = json.loads((ROOT / "dist/schemas/protocol.json").read_text())
METHODS = SCHEMA["properties"]["methods"]["properties"]
KINDS = {
    str: {"string"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    type(None): {"null"},
}


def options_of(schema, root):
    """A schema as a flat list of alternatives, each of one type."""
    if "$ref" in schema:
        return options_of(root["definitions"][schema["$ref"].split("/")[-1]], root)
    if parts := schema.get("anyOf") or schema.get("allOf"):
        return [option for part in parts for option in options_of(part, root)]
    if isinstance(schema.get("type"), list):
        return [{**schema, "type": kind} for kind in schema["type"]]
    return [schema]


def differences(hint, schema, root=SCHEMA, seen=None):
    """Each alternative of a hint must be one of the schema's, with the same keys and words."""
    seen, key = {} if seen is None else seen, (hint, id(schema))
    if key not in seen:
        # A type that holds itself meets this entry.
        seen[key] = []
        seen[key] = _among(hint, options_of(schema, root), root, seen)
    return seen[key]


def _among(hint, options, root, seen):
    if any("type" not in option for option in options):
        return []
    hints = get_args(hint) if get_origin(hint) in (Union, types.UnionType) else [hint]
    if any(option["type"] == "null" for option in options) and type(None) not in hints:
        return [f"{hint} leaves out null"]
    tries = [[_compare(one, option, root, seen) for option in options] for one in hints]
    return [problem for each in tries if all(each) for problem in max(each, key=_nearness)]


def _nearness(problems):
    return not problems[0].startswith("expected")


def _compare(hint, schema, root, seen):
    kind, origin = schema["type"], get_origin(hint)
    if is_typeddict(hint) and kind == "object":
        fields, properties = get_type_hints(hint), schema.get("properties", {})
        if odd := set(fields) ^ set(properties):
            return [f"{hint.__name__} differs in the keys {sorted(odd)}"]
        if odd := hint.__required_keys__ ^ set(schema.get("required", [])):
            return [f"{hint.__name__} differs in whether it requires {sorted(odd)}"]
        return [
            f"{hint.__name__}.{key}: {problem}"
            for key in fields
            for problem in differences(fields[key], properties[key], root, seen)
        ]
    if origin in (list, Sequence) and kind == "array":
        return differences(get_args(hint)[0], schema["items"], root, seen)
    if origin in (dict, Mapping) and kind == "object" and "properties" not in schema:
        return differences(get_args(hint)[1], schema.get("additionalProperties", {}), root, seen)
    if origin is Literal and "enum" in schema:
        odd = set(get_args(hint)) ^ set(schema["enum"])
        return [f"the words differ in {sorted(odd)}"] if odd else []
    if kind in KINDS.get(hint, ()) and "enum" not in schema:
        return []
    return [f"expected {kind}, not {hint}"]


def python_name(method):
    return re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", method)


def test_the_client_has_every_method_and_no_other():
    own = {name for name, one in inspect.getmembers(Allot) if isinstance(one, client.remote)}
    assert {*own, "close"} == set(map(python_name, METHODS))


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"close"}))
def test_a_method_takes_and_gives_what_the_schema_says(method):
    describe = getattr(Allot, python_name(method)).describe
    hints, schema = get_type_hints(describe), METHODS[method]["properties"]
    (result,) = get_args(hints.pop("return"))
    assert differences(result, schema["result"]) == []

    params = schema["params"].get("properties", {})
    signature = inspect.signature(describe).parameters
    required = {name for name in hints if signature[name].default is inspect.Parameter.empty}
    # A keyword of Python's, such as `from`, has an underscore after it.
    call = describe(None, **{name: {"id": name.rstrip("_")} for name in hints})
    hints = {name.rstrip("_"): hint for name, hint in hints.items()}
    assert (set(hints), required) == (set(params), set(schema["params"].get("required", [])))
    assert (call.method, call.params) == (method, {name: {"id": name} for name in hints})
    for name, hint in hints.items():
        # Where the server reads only an id, the client takes the whole value that has it.
        if list(params[name].get("properties", {})) != ["id"]:
            left_out = [] if name in required else [{"type": "null"}]
            assert differences(hint, {"anyOf": [params[name], *left_out]}) == []


def test_errors_notifications_and_the_status_are_as_the_schema_says():
    top = SCHEMA["properties"]
    assert differences(t.Error, top["error"]) == []
    assert differences(t.Stop, top["notifications"]["properties"]["stop"]) == []
    status = METHODS["close"]["properties"]["params"]["properties"]["status"]
    assert differences(t.RunStatus, status) == []


@pytest.mark.parametrize(
    ("name", "change", "found"),
    [
        ("Unit", lambda one: one["properties"].update(more={"type": "string"}), "keys ['more']"),
        ("Unit", lambda one: one["required"].pop(), "whether it requires"),
        ("Unit", lambda one: one["properties"].update(path={"type": "number"}), "expected number"),
        ("Failure", lambda one: one["properties"]["cause"]["enum"].append("new"), "['new']"),
    ],
)
def test_a_change_deep_in_the_schema_is_found(name, change, found):
    changed: Any = copy.deepcopy(SCHEMA)
    change(changed["definitions"][name])
    assert found in "".join(differences(t.Lease, changed["definitions"]["Lease"], changed))
