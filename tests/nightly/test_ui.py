"""Airflow's UI in a browser, on a real Airflow whose tables use the local engine."""

import json
import re
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from leanset.store.runs import Store
from tests.browser import chromium
from tests.nightly.cluster import started_airflow, wait_for
from tests.samples import QUICK, run, save, separable

pytestmark = pytest.mark.system

PATIENCE = 120_000
REDUCE, TRAIN, TYPO = "leanset_reduce_flowers", "leanset_train_flowers", "leanset_reduce_typo"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """`flowers` has two nights behind it, `typo` names no column, and `late` has a bad schedule."""
    home = tmp_path_factory.mktemp("ui")
    (home / "tables").mkdir()
    usual = QUICK | {"input": "../data", "engine": "local", "schedule": None}
    for name, values in {
        "flowers": {},
        "typo": {"label": "species"},
        "late": {"schedule": "nightly"},
    }.items():
        text = yaml.safe_dump(usual | {"store": f"../{name}"} | values)
        (home / "tables" / f"{name}.yaml").write_text(text)
    for night in range(2):
        save(separable(10_000, night, 10_000 * night), home / "data" / f"{night}.parquet")
        run(home / "data", home / "flowers", keep=5000)
    save(separable(10_000, 2, 20_000), home / "data" / "2.parquet")
    return home


@pytest.fixture(scope="module")
def airflow(home):
    settings = {
        "JAVA_HOME": str(home / "no-java"),
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "AIRFLOW__CORE__AUTH_MANAGER": "tests.nightly.logins.OneDagAuthManager",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": f"admin:admin,{REDUCE}:viewer",
    }
    with started_airflow(home, "local[1]", **settings) as airflow:
        airflow.switch_on(REDUCE)
        airflow.switch_on(TYPO)
        yield airflow


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with chromium() as browser:
        yield browser
    expect.set_options(timeout=None)


@pytest.fixture(scope="module")
def visit(airflow, browser, home):
    """Opens an address in a fresh browser, which has to log in first."""

    def visit(address, user="admin", **options):
        page = browser.new_page(base_url=airflow.url, **options)
        page.set_default_timeout(PATIENCE)
        page.goto(address)
        page.locator("input[name=username]").fill(user)
        page.locator("input[name=password]").fill(
            json.loads((home / "logins.json").read_text())[user]
        )
        page.locator("button[type=submit]").click()
        page.wait_for_url(lambda url: "/auth/" not in url)
        return page

    return visit


@pytest.fixture(autouse=True)
def _close_pages(browser):
    yield
    for context in browser.contexts:
        context.close()


def set_slots(airflow, slots):
    """Without a slot, a run stays at its first task."""
    fields = "update_mask=slots&update_mask=include_deferred"
    airflow.call(
        "PATCH", f"pools/default_pool?{fields}", {"slots": slots, "include_deferred": False}
    )


def submit_form(page, keep):
    page.locator("[name=element_keep]").fill(keep)
    # The form copies its fields into the request a moment after they change.
    page.wait_for_timeout(1000)
    page.get_by_role("dialog").get_by_role("button", name="Trigger", exact=True).click()


@pytest.fixture(scope="module")
def night(airflow, visit):
    """The third night of `flowers`, triggered through the form and watched on the page."""
    page = visit(f"/dags/{REDUCE}")
    page.get_by_role("button", name="Trigger").first.click()
    submit_form(page, "150%")
    expect(page.get_by_text(re.compile("10%.*5,000' was expected"))).to_be_visible()
    # A toast covers the button for as long as the pointer is on it.
    page.mouse.move(0, 0)
    assert airflow.runs(REDUCE) == []
    set_slots(airflow, 0)
    submit_form(page, "5,000")
    (started,) = wait_for("the run", lambda: airflow.runs(REDUCE))
    page.goto("/leanset/")
    flowers = page.locator("#table-flowers")
    expect(flowers.locator(".busy")).to_contain_text(re.compile("Choosing rows: begin.* 0 of 15"))
    expect(flowers.locator(".health")).to_have_text("running")
    set_slots(airflow, 128)
    airflow.finish(REDUCE, started["dag_run_id"])
    (training,) = wait_for("the second DAG", lambda: airflow.runs(TRAIN))
    airflow.finish(TRAIN, training["dag_run_id"])
    # The page loads the new run by itself.
    expect(flowers).to_contain_text("16.7% of 30,000")
    page.close()
    return started, training


@pytest.fixture(scope="module")
def failed(airflow):
    airflow.finish(TYPO, run := airflow.trigger(TYPO))
    return run


def test_a_size_typed_into_the_form_is_kept(night, home):
    assert night[0]["conf"]["keep"] == "5,000"
    assert Store.at(home / "flowers").existing().manifest().counts.subset == 5000


def test_logs_show_the_fold_its_rows_and_the_verdict(night, airflow, home):
    assert re.search(
        r"fold 2.* \d+ of \d+", airflow.log(REDUCE, night[0]["dag_run_id"], "select_2")
    )
    verdict = Store.at(home / "flowers").existing().headline().verdict
    assert verdict in airflow.log(TRAIN, night[1]["dag_run_id"], "run.publish", 0)


def test_the_page_shows_each_tables_health_and_leads_to_a_failures_cause(night, failed, visit):
    page = visit("/")
    page.locator("a[href$='/plugin/leanset']").click()
    frame = page.frame_locator("iframe")
    expect(frame.locator("nav a")).to_have_text(["flowers published", "late broken", "typo failed"])
    expect(frame.locator("#table-late")).to_contain_text("no cron line")
    expect(frame.locator("#table-flowers figcaption")).to_contain_text("Test accuracy in 3 runs")
    failure = frame.locator("#table-typo .bad")
    expect(failure).to_contain_text(re.compile("prepare failed .*'species'"))
    failure.get_by_role("link", name="Open the DAG run").click()
    page.wait_for_url(f"**/dags/{TYPO}/runs/manual*")
    page.go_back()
    failure.get_by_role("link", name="Read the log").click()
    expect(page.get_by_text(re.compile("ERROR.*'species'")).first).to_be_in_viewport()
    expect(page.get_by_text("task_runner.py")).to_have_count(0)


def test_a_reports_address_survives_a_reload_and_a_login(night, visit, home):
    run = Store.at(home / "flowers").existing()

    def shows_the_report(frame):
        expect(frame.locator("h1")).to_have_text("flowers")
        expect(frame.frame_locator("iframe").locator("body")).to_contain_text(run.id)

    page = visit("/plugin/leanset")
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="Report").first.click()
    page.wait_for_url(f"**/{run.id}")
    page.reload()
    shows_the_report(frame)
    shows_the_report(visit(page.url).frame_locator("iframe"))
    shows_the_report(visit(frame.get_by_role("link", name="Permalink").get_attribute("href")))
    frame.get_by_role("link", name="All tables").click()
    expect(frame.locator("#table-typo")).to_be_visible()


@pytest.mark.parametrize("mode", ["light", "dark"])
def test_the_page_fits_a_phone_in_airflows_colour_mode(night, failed, visit, mode):
    other = {"light": "dark", "dark": "light"}[mode]
    page = visit("/leanset/", viewport={"width": 390, "height": 800}, color_scheme=other)
    page.evaluate(f"localStorage.theme = '{mode}'")
    page.goto("/plugin/leanset")
    frame = page.frame_locator("iframe")
    expect(frame.locator("#table-typo .bad")).to_be_visible()
    body = frame.locator("body")
    red = body.evaluate("body => parseInt(getComputedStyle(body).backgroundColor.slice(4))")
    assert (red < 128) == (mode == "dark")
    cut_off = """body => [...body.querySelectorAll("*")].filter(part =>
        part.getBoundingClientRect().right > innerWidth
        || part.matches("td, p") && part.scrollWidth > part.clientWidth
    ).map(part => part.outerHTML)"""
    assert body.evaluate(cut_off) == []


def test_a_user_with_one_dag_sees_one_table(night, failed, visit, home):
    page = visit("/leanset/", user=REDUCE)
    expect(page.locator("#table-flowers .next")).to_contain_text("last run")
    assert page.locator("h2").all_inner_texts() == ["flowers"]
    assert page.locator(".notice").count() == 0
    assert "typo" not in page.content()
    run = Store.at(home / "flowers").existing()
    assert page.goto(f"/leanset/flowers/{run.id}").ok
    page.goto(f"/leanset/typo/{run.id}")
    expect(page.locator(".notice")).to_contain_text("you may not read its DAG")
