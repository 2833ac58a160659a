"""Turns a pydantic model into the structural schema that a CRD needs.

Only known keywords pass, so a model that Kubernetes cannot express fails here and not at install time.
"""

from typing import Any

from pydantic import BaseModel

Schema = dict[str, Any]

_KEPT = {
    "type", "format", "enum", "pattern", "required", "minimum", "maximum", "minLength", "maxLength",
    "minItems", "maxItems", "maxProperties", "default",
}  # fmt: skip


def structural_schema(model: type[BaseModel], *, with_defaults: bool = False) -> Schema:
    """Defaults are for documentation only. In a CRD the API server would store them in users' objects."""
    dropped = {"title"} if with_defaults else {"title", "default"}
    schema = model.model_json_schema(by_alias=True)
    return _convert(schema, schema.pop("$defs", {}), dropped)


def _convert(source: Schema, definitions: dict[str, Schema], dropped: set[str]) -> Schema:
    schema: Schema = {}
    for keyword, value in _flatten(source, definitions).items():
        match keyword:
            case _ if keyword in dropped:
                pass
            case "description":
                schema[keyword] = " ".join(value.split())
            case "properties":
                schema[keyword] = {name: _convert(each, definitions, dropped) for name, each in value.items()}
            case "additionalProperties" if value is True:
                schema["x-kubernetes-preserve-unknown-fields"] = True
            case "items" | "additionalProperties":
                schema[keyword] = _convert(value, definitions, dropped)
            case "const":
                schema["enum"] = [value]
            case "exclusiveMinimum":
                schema |= {"minimum": value, "exclusiveMinimum": True}
            case _ if keyword in _KEPT or keyword.startswith("x-kubernetes-"):
                schema[keyword] = value
            case _:
                raise ValueError(f"a CRD cannot express {keyword!r} in {source}")
    return schema


def _flatten(source: Schema, definitions: dict[str, Schema]) -> Schema:
    """Inline a reference or an optional, keeping the keywords beside it."""
    outer = dict(source)
    if reference := outer.pop("$ref", None):
        inner = definitions[reference.rpartition("/")[2]]
    elif options := [each for each in outer.pop("anyOf", []) if each != {"type": "null"}]:
        if options == [{"type": "integer"}, {"type": "string"}]:
            return {"x-kubernetes-int-or-string": True, **outer}
        (inner,) = options
    else:
        return outer
    inner = _flatten(inner, definitions)
    rules = "x-kubernetes-validations"
    both = [*inner.get(rules, []), *outer.get(rules, [])]
    return inner | outer | ({rules: both} if both else {})
