"""The web app behind the page in Airflow's UI. Airflow leaves a plugin's routes open to anyone."""

import secrets
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException

from leanset.errors import InputError, MissingObject
from leanset.nightly.tables import Table, find_tables

_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)


def build_app(folder: Path) -> FastAPI:
    """A user sees the tables whose reducing DAG they may read."""
    app = FastAPI(openapi_url=None)

    @app.get("/")
    def tables(request: Request, user: GetUserDep) -> Response:
        from leanset.nightly.overview import overview

        readable = [t for t in find_tables(folder).values() if _may_read(t, request, user)]
        return _page(request, "overview.html", sections=overview(readable))

    def report_of(
        table: str, run: str, request: Request, user: GetUserDep, backfill: date | None
    ) -> bytes:
        found = find_tables(folder).get(table)
        if found is None or not _may_read(found, request, user):
            raise HTTPException(404, "There is no such table, or you may not read its DAG.")
        return _report(found, run, backfill)

    @app.get("/{table}/{run}")
    def framed_report(
        table: str, run: str, request: Request, user: GetUserDep, backfill: date | None = None
    ) -> Response:
        report_of(table, run, request, user, backfill)
        return _page(request, "run.html", table=table, run=run, backfill=backfill)

    @app.get("/{table}/{run}/report.html")
    def report(
        table: str, run: str, request: Request, user: GetUserDep, backfill: date | None = None
    ) -> Response:
        # Whoever may write to a store could change a report, so it does not get Airflow's origin.
        return _html(report_of(table, run, request, user, backfill), "sandbox")

    @app.exception_handler(HTTPException)
    def refusal(request: Request, error: HTTPException) -> Response:
        if error.status_code in (401, 403) and "text/html" in request.headers.get("accept", ""):
            back = urlencode({"next": request.url.replace(scheme="", netloc="")})
            return RedirectResponse(f"{request.base_url.path}api/v2/auth/login?{back}")
        return _page(request, "problem.html", error.status_code, problem=error.detail)

    @app.exception_handler(RequestValidationError)
    def bad_address(request: Request, error: RequestValidationError) -> Response:
        return _page(request, "problem.html", 404, problem="This address names no report.")

    return app


def _may_read(table: Table, request: Request, user: GetUserDep) -> bool:
    try:
        requires_access_dag("GET", param_dag_id=table.reduce_dag)(request, user)
    except HTTPException:
        return False
    return True


def _report(table: Table, run: str, backfill: date | None) -> bytes:
    from leanset.nightly.overview import store_problem
    from leanset.store.folder import REPORT
    from leanset.store.runs import Store

    try:
        return bytes((Store.at(table.store(backfill)).folder(run).location / REPORT).read())
    except (InputError, MissingObject):
        raise HTTPException(404, "This run has no report. It may have been pruned.") from None
    except Exception as error:
        raise HTTPException(502, store_problem(table, error)) from None


def _page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    nonce = secrets.token_urlsafe()
    places = {"airflow": request.base_url.path, "home": f"{request.scope['root_path']}/"}
    page = _templates().get_template(template).render(values | places, nonce=nonce)
    return _html(page, f"script-src 'nonce-{nonce}'; connect-src 'self'; frame-src 'self'", status)


@cache
def _templates() -> jinja2.Environment:
    from leanset.evaluation import wording
    from leanset.evaluation.metrics import METRICS

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("leanset.nightly"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(wording=wording, metrics=METRICS)
    templates.filters.update(count="{:,}".format, minute="{:%Y-%m-%d %H:%M}".format)
    return templates


def _html(page: str | bytes, policy: str, status: int = 200) -> Response:
    headers = {
        "Content-Security-Policy": f"{_POLICY}; {policy}",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
    return HTMLResponse(page, status, headers)
