"""Renders the YAML templates.

A value never passes through YAML text. Jinja writes a numbered stand-in for it, and the parser puts
the value itself back, so no input can change a manifest's structure.
"""

import functools
from typing import Any

import jinja2
import yaml

from subagent.api.base import Model

Manifest = dict[str, Any]


@jinja2.pass_context
def _stand_in(context: jinja2.runtime.Context, value: Any) -> str:
    if isinstance(value, jinja2.Undefined):
        return str(value)  # raises
    values: list[Any] = context["_values"]
    values.append(value)
    return f"!value {len(values) - 1} "


@functools.cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("subagent.sandbox")
    return jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, finalize=_stand_in, auto_reload=False
    )


class _Loader(yaml.CSafeLoader):
    values: list[Any]

    def construct_value(self, node: yaml.Node) -> Any:
        return self.values[int(node.value)]


_Loader.add_constructor("!value", _Loader.construct_value)


def render(template: str, **variables: Any) -> Manifest:
    values: list[Any] = []
    loader = _Loader(_templates().get_template(template).render(variables, _values=values))
    loader.values = values
    manifest: Manifest = _plain(loader.get_single_data())
    return manifest


def _plain(value: Any) -> Any:
    """Turn models into JSON and drop unset keys, so that templates need no `if` around optional values."""
    if isinstance(value, Model):
        return value.to_json()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value
