"""The stylesheet and scripts. xterm.js is taken from the files of NiceGUI, which is never imported."""

import importlib.util
from pathlib import Path

from subagent.client import SubagentError

_OWN = Path(__file__).parent / "static"


def find_assets() -> dict[str, Path]:
    """Every file that is served under /static, by name."""
    package = importlib.util.find_spec("nicegui")
    xterm = Path(package.origin).parent / "elements/xterm/dist" if package and package.origin else None
    if not xterm or not (xterm / "index.js").is_file():
        raise SubagentError(
            "The dashboard needs xterm.js from its extra: install this package again with [dashboard], "
            'as in `pip install ".[dashboard]"` in its checkout.'
        )
    own = {path.name: path for path in _OWN.iterdir()}
    return own | {"xterm.js": xterm / "index.js", "xterm.css": xterm / "xterm.css"}
