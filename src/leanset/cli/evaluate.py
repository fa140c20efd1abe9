"""train and evaluate a stored run"""

from argparse import SUPPRESS, ArgumentParser, Namespace

from leanset.cli.flags import ENGINE_FLAGS, add_flags
from leanset.cli.output import progress, show
from leanset.cli.scores import evaluation_lines
from leanset.errors import GateRefusal, InputError
from leanset.settings import Job, parse

_CHANGES = {
    "model": ("NAME", "a built-in model, or the import path of a scikit-learn estimator"),
    "metric": ("NAME", "what the gate judges by"),
    "max_loss": ("LOSS", "what may be lost against the full table, as for `leanset run`"),
    "train_rows": ("ROWS", "the most stored rows that a model trains on"),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE", help="a folder or s3:// prefix")
    parser.add_argument("--run", metavar="ID", help="the run (default: the published one)")
    parser.add_argument("--report", metavar="FILE", help="write the report to this .html file")
    for name, (metavar, meaning) in _CHANGES.items():
        flag, text = f"--{name.replace('_', '-')}", f"{meaning} (default: the run's)"
        parser.add_argument(flag, metavar=metavar, default=SUPPRESS, help=text)
    add_flags(parser, ENGINE_FLAGS)


def execute(arguments: Namespace) -> None:
    given = {n: v for n, v in vars(arguments).items() if n in (*_CHANGES, *ENGINE_FLAGS)}
    job = parse(given | {"input": arguments.store, "label": "stored"}, Job)

    from leanset.engines import build_engine
    from leanset.objects import locate
    from leanset.store.runs import Store
    from leanset.workflows.reevaluate import reevaluate

    store = Store.at(arguments.store)
    folder, report = store.existing(arguments.run), arguments.report and locate(arguments.report)
    if report and not report.name.lower().endswith((".html", ".htm")):
        raise InputError(f"the report {report} is a web page: end its name in .html")
    if report and (store.location / "runs").holds(report):
        raise InputError(f"{report} is inside a run, which never changes: write it elsewhere")
    changes = {name: getattr(job, name) for name in _CHANGES if name in given}
    with build_engine(job.engine, job.master, job.workers) as engine, progress(arguments):
        evaluation, page = reevaluate(folder, changes, engine)
    if report:
        with report.writer() as file:
            file.write(page)
    ending = [f"Report: {report}"] if report else []
    show(arguments, evaluation, lambda found: [*evaluation_lines(found), *ending])
    if not evaluation.passed:
        raise GateRefusal(evaluation.verdict)
