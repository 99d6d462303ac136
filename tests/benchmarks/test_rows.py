"""The rows work and their checks can fail. No figure is judged here."""

import shutil
import sys
from dataclasses import replace

import pytest

from benchmarks.measure import Figures, measure
from benchmarks.report import markdown
from benchmarks.rows import ROWS
from benchmarks.work import Row
from benchmarks.writes import create
from benchmarks.wrk import Request, WrongResult

needs_wrk = pytest.mark.skipif(
    not (shutil.which("wrk") and sys.platform == "linux"), reason="needs wrk and Linux"
)
_SAMPLED = "create update apply delete contended-increment create-100-watchers get list-page"
SAMPLES = [row for row in ROWS if row.name in _SAMPLED.split()]


def sending(row, change):
    def work(target):
        honest = row.work(target)
        return honest._replace(request=change(honest.request))

    return replace(row, work=work)


@needs_wrk
@pytest.mark.parametrize("row", SAMPLES, ids=lambda row: row.name)
def test_a_row_passes_its_check_only_if_the_work_is_done(server, row, monkeypatch):
    monkeypatch.setattr("benchmarks.measure._SEEDING_CONNECTIONS", 2)
    row = replace(row.scaled(0.01), connections=2)
    assert measure(server, row).per_second > 0
    with pytest.raises(WrongResult):
        measure(server, sending(row, lambda _: Request("GET", "/livez")))


@needs_wrk
def test_refused_requests_are_not_counted_as_speed(server):
    row = sending(Row("refused", create, 5, goal=1), lambda request: request._replace(body=[]))
    with pytest.raises(WrongResult, match="refused=1"):
        measure(server, row)


def test_the_report_gives_the_ratio_of_medians():
    def runs(*rates):
        return [Figures(rate, 1, 2, 3, 4) for rate in rates]

    results = {ROWS[0]: {"kube-apiserver": runs(100, 50, 400), "apiplane": runs(300, 250, 400)}}
    assert "| create | 100 / 300 | **3.0x** | 1.0 to 5.0 |" in markdown(results)
