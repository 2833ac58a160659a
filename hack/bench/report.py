"""Turns rows into a table for the terminal, and into Markdown and an SVG plot for the docs."""

import os
import platform
import re
from pathlib import Path
from statistics import median

import jinja2

from hack import settings
from hack.bench.rows import Row

PAGE = settings.ROOT / "docs" / "benchmark.md"
PLOT = PAGE.with_suffix(".svg")
_FIGURES = re.compile(
    r"(?<=<!-- figures: written by make bench -->\n).*(?=<!-- end of figures -->)", re.DOTALL
)
_VERDICTS = {True: "met", False: "**missed**", None: ""}


def table(rows: list[Row]) -> str:
    lines = [f"| {row.measure} | {row.result} | {row.target} | {_VERDICTS[row.met]} |" for row in rows]
    return "\n".join(["| Measure | Result | Target | |", "|---|---|---|---|", *lines])


def plot(rows: list[Row]) -> str:
    source = Path(__file__).with_name("plot.svg.j2").read_text()
    template = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(source)
    return template.render(rows=[row for row in rows if row.samples], median=median) + "\n"


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    processor = model[1] if model else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores ({processor}) and {memory:.0f} GiB"


def with_figures(page: str, rows: list[Row], conditions: str) -> str:
    figures = f"\n{conditions}\n\n{table(rows)}\n\n![The timed rows of the table, as bars]({PLOT.name})\n\n"
    page, found = _FIGURES.subn(lambda _: figures, page)
    if not found:
        raise ValueError(f"{PAGE.name} has lost the comments that mark the place for the figures")
    return page


def publish(rows: list[Row], conditions: str) -> None:
    PAGE.write_text(with_figures(PAGE.read_text(), rows, conditions))
    PLOT.write_text(plot(rows))
