from html.parser import HTMLParser

import pytest

from apiserver.loadtest.page import render
from apiserver.loadtest.report import summarize
from apiserver.loadtest.settings import Settings
from apiserver.loadtest.stats import Stats

SETTINGS = Settings(4, 10, 1, 1500, None, 0.2, 8, 1000, 30)
MARKUP = '</title></p><script src="x">&amp;'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def report_of(times, seconds, problems=()):
    stats = Stats()
    for elapsed in times:
        stats.timeline.add(elapsed, 0.01)
    return summarize(SETTINGS, seconds, 0, stats, 0, list(problems))


@pytest.mark.parametrize("seconds", [0.1, 10.1, 86400])
def test_the_timeline_is_short_and_counts_every_write(seconds):
    timeline = report_of([seconds * n / 5000 for n in range(5001)], seconds).timeline
    assert len(timeline) <= 240
    starts = [0, *(each.end for each in timeline)]
    counts = [
        (e.end - start) * e.writes_per_second for start, e in zip(starts, timeline, strict=False)
    ]
    assert sum(counts) == pytest.approx(5001, abs=1 + 0.05 * seconds)


def test_an_outage_is_a_gap_in_latency_and_zero_in_throughput():
    report = report_of([0.1, 0.6], 0.75)
    assert [each.writes_per_second for each in report.timeline] == [4, 0, 4]
    paths = [attrs["d"] for tag, attrs in Page(render(report, "", "")).tags if tag == "path"]
    assert [path.count("M") for path in paths] == [1, 2, 2, 2]


def test_the_page_fetches_nothing_and_keeps_text_as_text():
    page = Page(render(report_of([], 1, [MARKUP]), MARKUP, MARKUP))
    assert page.text.count(MARKUP) == 4
    assert not any(tag == "script" or attrs.keys() & {"src", "href"} for tag, attrs in page.tags)
