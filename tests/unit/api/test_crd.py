from pathlib import Path

import pytest
from pydantic import BaseModel

from subagent.api.crd import definitions
from subagent.api.schema import structural_schema
from subagent.api.status import Reason

ROOT = Path(__file__).parents[3]


def fields(schema, path=""):
    """Every schema below this one, with its path and whether it is a named field."""
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}", field, True
        yield from fields(field, f"{path}.{name}")
    for inner in filter(None, map(schema.get, ("items", "additionalProperties"))):
        yield f"{path}[]", inner, False
        yield from fields(inner, f"{path}[]")


@pytest.fixture(params=definitions(), ids=lambda crd: crd["spec"]["names"]["kind"])
def ours(request):
    schema = request.param["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    return [each for each in fields(schema) if each[0].startswith((".spec", ".status"))]


def test_every_field_is_described(ours):
    assert [path for path, field, named in ours if named and not field.get("description")] == []


def test_every_string_and_list_has_a_maximum(ours):
    bounds = {"maxLength", "maxItems", "enum", "format"}
    assert [
        path
        for path, field, _ in ours
        if field.get("type") in ("string", "array") and not bounds & field.keys()
    ] == []


def test_the_api_server_fills_in_no_default(ours):
    assert [path for path, field, _ in ours if "default" in field] == []


def test_a_model_that_a_crd_cannot_express_is_refused():
    class Pair(BaseModel):
        both: tuple[int, str]

    with pytest.raises(ValueError, match="prefixItems"):
        structural_schema(Pair)


def test_every_reason_is_on_the_failure_modes_page():
    page = (ROOT / "docs/failure-modes.md").read_text()
    assert [reason for reason in Reason if f"| `{reason}` |" not in page] == []
