"""What the server puts on the page. Airflow's runs and the real login are in test_ui.py."""

import re
import runpy
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

import pytest
from airflow import settings
from airflow.api_fastapi.app import create_auth_manager
from airflow.api_fastapi.auth.managers.simple.user import SimpleAuthManagerUser
from airflow.api_fastapi.core_api.security import get_user
from airflow.models import import_all_models
from airflow.models.base import Base
from airflow.sdk.exceptions import AirflowFailException
from fastapi.testclient import TestClient
from markupsafe import escape

from leanset.evaluation.metrics import METRICS
from leanset.nightly import overview
from tests.nightly.test_dags import ROOT
from tests.nightly.test_tasks import HOPELESS, begin, judged, written
from tests.s3_servers import Fault
from tests.samples import save, separable


@pytest.fixture(scope="module", autouse=True)
def _airflow():
    import_all_models()
    Base.metadata.create_all(settings.engine)
    create_auth_manager()


def visitor(role="viewer", logged_in=True):
    plugin = runpy.run_path(str(ROOT / "plugins" / "leanset_plugin.py"))["LeansetPlugin"]
    app = plugin.fastapi_apps[0]["app"]
    if logged_in:
        app.dependency_overrides[get_user] = lambda: SimpleAuthManagerUser(username="a", role=role)
    return TestClient(app, follow_redirects=False)


def links(page):
    return re.findall(r'<td class="link".*?<a href="(.*?)">Report', page.text)


def health(page):
    return dict(re.findall(r'<section id="table-(.*?)".* data-health="(.*?)"', page.text))


def test_runs_are_listed_newest_first_with_their_size(add_table):
    table = add_table()
    add_table("new")
    runs = [written(table), written(table, keep="90")]
    for named in runs:
        judged(table, named)
    begin(table, seed=1)
    page = visitor().get("/")
    assert re.search("unfinished.*current.*15.0% of 600.*10.0% of 600", page.text, re.S)
    assert links(page) == [f"/flowers/{named['run']}" for named in runs[::-1]]
    assert health(page) == {"flowers": "published", "new": "waiting"}


def test_the_trend_holds_only_runs_with_the_published_runs_settings(add_table):
    table = add_table()
    runs = [written(table, **form) for form in ({}, {"metric": "log-loss"}, {"keep": "90"})]
    for named in runs:
        judged(table, named)
    assert "<figure>" not in visitor().get("/").text
    judged(table, again := written(table))
    (section,) = overview.overview([table])
    assert [run.id for run in section.trend.runs] == [runs[0]["run"], again["run"]]
    page = visitor().get("/").text
    assert "Test accuracy</b> in 2 runs" in page
    assert re.findall("<small>(\\w+: .*?)</small>", page) == ["keep: 90", "metric: log-loss"]


def test_a_regression_is_shown_in_its_own_metric(add_table):
    table = add_table(label="x1", task="regression", model="linear", keep=0.5)
    for _ in range(2):
        with suppress(AirflowFailException):
            judged(table, written(table, full=True, metric="mae"))
    (section,) = overview.overview([table])
    page, metric = visitor().get("/").text, METRICS["mae"]
    assert f"{metric.text(section.rows[0].run.headline.subset_score)}<small>{metric.title}" in page
    assert "lower is better" in page


def test_a_refusal_is_shown_beside_what_stays_published(add_table, monkeypatch):
    table = add_table()
    judged(table, published := written(table))
    with pytest.raises(AirflowFailException) as refusal:
        judged(table, written(table, **HOPELESS))
    monkeypatch.setattr(overview, "MOST_RUNS", 1)
    page = visitor().get("/")
    assert health(page) == {"flowers": "refused"}
    assert f'"cause">{escape(str(refusal.value))}' in page.text
    assert "The published subset is from" in page.text
    assert links(page)[1].endswith(published["run"])


def test_a_report_has_a_frame_and_never_gets_airflows_origin(add_table):
    table = add_table()
    judged(table, named := written(table))
    client = visitor()
    frame = client.get(f"/flowers/{named['run']}").text
    assert re.search('href="/">.*All tables.*<h1>flowers', frame, re.S)
    report = client.get(re.search('<iframe sandbox .*src="(.*?)"', frame)[1])
    assert named["run"] in report.text
    assert re.match("default-src 'none'.*sandbox$", report.headers["Content-Security-Policy"])


def test_a_backfills_report_opens(add_table, tmp_path):
    save(separable(500), tmp_path / "2026-03-01.parquet")
    table = add_table(input="../{date}.parquet")
    named = written(table, run_type="backfill", day="2026-03-01")
    judged(table, named)
    client = visitor()
    (link,) = links(client.get("/"))
    assert named["run"] in client.get(re.search('src="(.*?)"', client.get(link).text)[1]).text


def test_nothing_is_shown_without_the_login_or_the_right_to_the_dag(add_table):
    table = add_table()
    judged(table, named := written(table))
    reports = [f"/flowers/{named['run']}", f"/flowers/{named['run']}/report.html"]
    stranger, outsider = visitor(logged_in=False), visitor(role=None)
    assert {stranger.get(path).status_code for path in ("/", *reports)} == {401}
    assert "flowers" not in outsider.get("/").text
    assert {outsider.get(path).status_code for path in reports} == {404}


def test_a_browser_without_a_login_is_sent_to_get_one_and_come_back(add_table):
    answer = visitor(logged_in=False).get(
        "/a/b?backfill=2026-03-01", headers={"Accept": "text/html"}
    )
    login = urlsplit(answer.headers["Location"])
    assert (login.netloc, login.path) == ("", "/api/v2/auth/login")
    assert parse_qs(login.query) == {"next": ["/a/b?backfill=2026-03-01"]}


@pytest.mark.parametrize(
    "path",
    [
        "/other/1",
        "/flowers/1",
        "/flowers/1?backfill=soon",
        "/flowers",
        f"/flowers/20260101T000000000Z-{0:012}",
    ],
)
def test_an_unknown_report_is_not_found(add_table, path):
    add_table()
    answer = visitor().get(path)
    assert answer.status_code == 404
    assert "All tables</a>" in answer.text


def test_each_broken_table_gets_a_note_in_plain_text(add_table, tmp_path):
    table = add_table()
    judged(table, written(table))
    add_table(schedule="nightly")
    add_table("typo", **{"<b>bold</b>": 1})
    for name in "ab":
        add_table(name, store=str(tmp_path / "shared"))
    page = visitor().get("/")
    assert health(page) == dict.fromkeys(["a", "b", "flowers", "typo"], "broken")
    assert "is no cron line" in page.text
    assert len(links(page)) == 1, "a bad schedule hides no run"
    assert "&lt;b&gt;bold" in page.text
    assert page.text.count("both name the store") == 2


@pytest.mark.parametrize("answer", ["stall", b"<!doctype html><p>Log in", b"<html></html>"])
def test_a_store_that_is_no_s3_server_gets_a_note_and_harms_no_other(
    add_table, s3_bucket, s3_proxy, monkeypatch, answer
):
    add_table()
    add_table("odd", store=f"{s3_bucket}/store")
    s3_proxy.faults += [Fault(method, answer, times=100) for method in ("HEAD", "GET")]
    monkeypatch.setattr(overview, "PATIENCE_SECONDS", 2)
    page = visitor().get("/")
    assert health(page) == {"flowers": "waiting", "odd": "broken"}


def test_an_unforeseen_error_in_one_store_becomes_its_note(add_table, monkeypatch):
    add_table()
    monkeypatch.setattr(overview, "list_runs", lambda *_: {}["ETag"])
    assert "makes no sense (KeyError)" in visitor().get("/").text
