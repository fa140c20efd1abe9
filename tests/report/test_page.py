import contextlib
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanset import GateRefusal
from leanset.evaluation.metrics import METRICS
from leanset.evaluation.results import Gain, SizePoint, SizeSearch
from leanset.report import charts
from leanset.report.figures import distribution
from leanset.report.projection import project
from tests.browser import chromium
from tests.samples import numbered, run, save, separable

LABELS = [
    "<script>document.title='x'</script>",
    '"><img src="http://127.0.0.1:9/x.png">',
    "{{ 7 * 7 }} $\\frac{a$ &amp;",
    "</style></svg><h1>שלום",
]
COLUMN = "<b onclick='x()'>first</b>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.extend(attributes)

    def handle_data(self, data):
        self.texts.append(data)

    @property
    def sections(self):
        return [value for name, value in self.attributes if name == "id"]


def report_of(table, folder, **settings):
    with contextlib.suppress(GateRefusal):
        run(save(table, folder / "<i>in.parquet"), folder / "store", **settings)
    [path] = folder.glob("store/runs/*/report.html")
    return path


def relabelled(table, labels):
    return table.drop_columns("label").append_column("label", [labels])


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Every section, on a table whose labels and names are markup."""
    table = numbered(3000)
    y = table["label"].to_numpy()
    noisy = np.where(np.arange(3000) % 100, y, y % 4 + 1)
    table = relabelled(table, np.array(LABELS)[noisy - 1]).append_column(COLUMN, [y + 0.5])
    table = table.append_column("<em>shop", [np.array([*LABELS, None])[np.arange(3000) % 5]])
    table = table.rename_columns({"x1": "<u>x1"})
    folder = tmp_path_factory.mktemp("report")
    return report_of(
        table, folder, method="committee", model="forest", max_loss=3, segment="<em>shop"
    )


def test_the_report_has_every_part_and_text_stays_text(report):
    page = Page(report)
    parts = "leaks scores others size segments picture"
    parts += " classes rates by-class suspects progress costs run"

    assert [name for name in page.sections if name != "notes"] == parts.split()
    assert {*LABELS, COLUMN, "<i>in.parquet"} <= set(page.texts)
    assert not {"script", "img", "u", "em", "iframe"} & set(page.tags)
    assert page.tags.count("h1") == 1
    assert [v for name, v in page.attributes if name in ("src", "href", "onclick")] == ["data:,"]
    assert not re.search(r"\b(nan|inf|None)\b", report.read_text())


@pytest.fixture(scope="module")
def number_report(tmp_path_factory):
    table = numbered(3000)
    y = 1e6 * np.exp(table["x2"].to_numpy()) + np.random.default_rng(0).normal(0, 1e6, 3000)
    table = table.drop_columns("label").append_column(COLUMN, [y])
    table = table.append_column("shop", [np.array(LABELS)[np.arange(3000) % 4]])
    settings = {"label": COLUMN, "model": "linear", "segment": "shop", "max_loss": 20}
    return report_of(table, tmp_path_factory.mktemp("number"), **settings)


def test_the_report_of_a_number_has_its_own_parts(number_report):
    page = Page(number_report)
    parts = "scores size segments picture predictions distribution mean costs run"

    assert [name for name in page.sections if name != "notes"] == parts.split()
    assert COLUMN in page.texts
    assert [v for name, v in page.attributes if name in ("src", "href", "onclick")] == ["data:,"]
    assert not re.search(r"\b(nan|inf|None)\b", number_report.read_text())


@pytest.mark.parametrize(
    "y",
    [np.arange(1000.0) % 7, np.append(np.zeros(999), 2.5), np.geomspace(1, 1e9, 1000), np.ones(9)],
    ids=["counts", "zeros", "skewed", "constant"],
)
def test_the_distribution_holds_every_row(y):
    found = distribution(y, y[::2] + 1)

    assert (sum(found.before), sum(found.after)) == pytest.approx((1, 1))
    assert charts.distribution_chart(found).across


def test_many_classes_fold_away_and_the_page_stays_small(tmp_path):
    table = relabelled(separable(9000), np.arange(9000) % 1200)
    path = report_of(table, tmp_path, keep=1500)
    text = "".join(Page(path).texts)

    assert "1,188 more classes" in text
    assert "The last 200 are only in the run's JSON files" in text
    assert "other classes" in text
    assert path.stat().st_size < 1e6


def test_the_picture_shows_the_two_columns_that_tell_the_classes_apart():
    x = np.random.default_rng(0).uniform(-1, 1, (1000, 12))
    y = (x[:, 3] + x[:, 9] > 0).astype(int)
    names = list("abcdefghijkl")

    assert project(x, y, 100, names, ["no", "yes"]).axes == ("d", "j")
    assert "principal" in project(np.sign(x), y, 100, names, ["no", "yes"]).axes[0]


@given(
    st.dictionaries(st.integers(1, 10**8), st.floats(0, 1), min_size=1, max_size=8),
    st.floats(0, 1),
    st.sampled_from(["accuracy", "log-loss", "rmse", "r2"]),
)
def test_the_size_chart_stays_inside_its_frame(scores, full, metric):
    curve = [SizePoint(n, s, s / 2, Gain(0, -1, 1), True) for n, s in sorted(scores.items())]
    chart = charts.size_chart(SizeSearch(full, curve, 0.99), METRICS[metric], 0.5)

    for x, y in (point for line in chart.lines for point in line.points):
        assert 0 <= x <= 100
        assert 0 <= y <= 100
    assert 2 <= len({text for _, text in chart.up}) == len(chart.up) <= 9


@pytest.mark.system
@pytest.mark.parametrize("width", [1200, 380])
def test_in_a_browser_nothing_is_fetched_run_or_cut_off(report, width):
    with chromium() as browser:
        page, events = browser.new_page(viewport={"width": width, "height": 800}), []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(report.as_uri(), wait_until="networkidle")

        assert events == [report.as_uri()]
        assert page.title().startswith("leanset: ")
        assert page.locator("h1").bounding_box()["y"] < 150
        assert sorted(page.locator("#classes tbody .name").all_inner_texts()) == sorted(LABELS)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("#picture svg path").first.bounding_box()["width"] > 100


CUT_OFF = """() => [...document.querySelectorAll("main :is(td, th, dd, p, text, h1)")].filter(e => {
    const box = e.getBoundingClientRect(), small = box.height < 11 && e.tagName == "text";
    const spills = e.tagName != "text" && e.scrollWidth > e.clientWidth + 1;
    return box.width && (box.left < 0 || box.right > innerWidth || small || spills);
}).map(e => e.textContent)"""


@pytest.mark.system
@pytest.mark.parametrize("width", [390, 700, 970])
def test_on_a_narrow_screen_every_figure_is_in_view(report, number_report, width):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": width, "height": 800})
        for path in (report, number_report):
            page.goto(path.as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            assert page.evaluate(CUT_OFF) == []
