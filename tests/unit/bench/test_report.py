from xml.etree import ElementTree

import pytest

from hack.bench import report
from hack.bench.rows import bounded, compare

FAST = compare("Fast <start>", {"SubAgentRun": [0.5, 9.0, 0.6], "Job": [3.0, 2.0, 4.0]}, at_most=0.3)
SLOW = compare("Slow", {"SubAgentRun": [2.404], "Job": [3.0]}, at_most=0.8)


def test_a_verdict_comes_from_the_unrounded_medians():
    assert (FAST.met, FAST.result) == (True, "**0.20 x**: 0.60 s against 3.00 s (Job)")
    assert (SLOW.met, SLOW.result[:10]) == (False, "**0.80 x**")


def test_the_table_says_when_a_target_is_missed():
    rows = [SLOW, bounded("Requests", 0, 0), bounded("Memory", 1234.5, 250, " MiB")]

    assert report.table(rows).splitlines()[3:] == [
        "| Requests | **0** | none | met |",
        "| Memory | **1234 MiB** | at most 250 MiB | **missed** |",
    ]


def test_bars_are_in_proportion_and_only_timed_rows_are_plotted():
    plot = ElementTree.fromstring(report.plot([FAST, bounded("Requests", 0, 0)]))
    _background, ours, job = (float(bar.get("width")) for bar in plot.iterfind(".//{*}rect"))

    assert ours / job == pytest.approx(0.2, abs=0.01)
    assert FAST.measure in [text.text for text in plot.iterfind(".//{*}text")]


def test_new_figures_replace_the_old_and_leave_the_method():
    page = report.PAGE.read_text()
    twice = report.with_figures(report.with_figures(page, [SLOW], "Before."), [FAST], r"Now \1.")

    assert twice == report.with_figures(page, [FAST], r"Now \1.")
    assert twice.partition("## Method")[2] == page.partition("## Method")[2] != ""
