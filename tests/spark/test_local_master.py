"""The engine and `leanset.spark.reduce`, on one shared local session."""

import logging
import os
import re
import sys
import threading
import time
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import leanset
from leanset.engines import LocalEngine, spark_logs
from leanset.engines.scratch import Scratch
from leanset.engines.spark import SparkEngine
from leanset.engines.spark_session import SparkFailure, spark_context
from leanset.engines.spark_task import Batch, pack, run_batches
from leanset.errors import InputError, MissingObject
from leanset.io.writing import to_parquet, write_table
from leanset.objects import MemoryLocation, TransientFault, locate
from leanset.settings import Settings
from leanset.workflows.reduce import reduce_files
from tests.io.inputs import read
from tests.s3_servers import make_bucket, pointed_at
from tests.samples import manifest, numbered, save, separable

MASTER = "local[2,2]"
"""Two cores, and two attempts at a task."""


@pytest.fixture(scope="module")
def session(s3_endpoint):
    logging.getLogger("py4j").setLevel(logging.WARNING)  # It logs at exit, to a closed stream.
    with pointed_at(s3_endpoint), spark_context(MASTER) as context:
        session = SparkSession(context)
        yield session
        session.stop()


@pytest.fixture
def engine(session):
    with SparkEngine() as engine:
        yield engine


def test_results_keep_their_order_and_come_from_this_python(engine):
    results = engine.map(lambda unit: (unit, os.getpid(), sys.executable), range(50))
    units, processes, interpreters = zip(*results, strict=True)
    assert list(units) == list(range(50))
    assert os.getpid() not in processes
    assert len(set(processes)) <= 4, "workers are reused"
    assert set(interpreters) == {sys.executable}
    assert engine.map(str, []) == []


def test_a_running_session_is_left_running_and_not_swapped(session):
    with SparkEngine(MASTER):
        pass
    assert session.range(3).count() == 3
    with (
        pytest.raises(InputError, match=r"already running on local\[2,2\]"),
        SparkEngine("local[1]"),
    ):
        pass


@pytest.mark.parametrize("kind", [InputError, MissingObject, MemoryError])
def test_an_error_arrives_as_it_was_raised(engine, kind):
    def fail():
        raise kind("the cause: the fix")

    with pytest.raises(kind, match=r"^the cause: the fix$"):
        engine.call(fail)


@pytest.mark.parametrize(
    ("kind", "faults", "attempts"),
    [(TransientFault, 1, 2), (TransientFault, 2, 2), (InputError, 2, 1)],
)
def test_spark_repeats_a_task_only_after_a_transient_fault(
    engine, tmp_path, kind, faults, attempts
):
    def work():
        (tmp_path / str(tried := len(list(tmp_path.iterdir())))).touch()
        if tried < faults:
            raise kind("the cause: the fix")
        return "done"

    if faults < attempts:
        assert engine.call(work) == "done"
    else:
        with pytest.raises(kind, match=r"^the cause: the fix$"):
            engine.call(work)
    assert len(list(tmp_path.iterdir())) == attempts


@pytest.mark.parametrize("local", [True, False], ids=["through a file", "as on a cluster"])
def test_a_tasks_log_reaches_the_driver_also_when_it_fails(engine, caplog, monkeypatch, local):
    def work(unit):
        log = logging.getLogger("leanset.pipeline.example")
        log.debug("unwanted")
        log.info("shard %d of\n100%% é", unit)
        if unit == 2:
            raise InputError("bad input")

    monkeypatch.setattr(spark_logs, "is_local", lambda master: local)
    caplog.set_level(logging.INFO, "leanset")
    monkeypatch.setattr(threading.current_thread(), "name", "asker")
    with pytest.raises(InputError):
        engine.map(work, range(3))
    assert {record.threadName for record in caplog.records} == {"asker"}
    assert sorted(caplog.record_tuples) == [
        ("leanset.pipeline.example", logging.INFO, f"shard {unit} of\n100% é") for unit in range(3)
    ]


def test_on_a_local_master_the_log_arrives_while_the_task_runs(engine, tmp_path, monkeypatch):
    def work():
        logging.getLogger("leanset").warning("waiting")
        for _ in range(1200):
            if heard.exists():
                return True
            time.sleep(0.1)
        return False

    heard = tmp_path / "heard"
    monkeypatch.setattr(logging.getLogger("leanset"), "filters", [lambda record: heard.touch()])
    assert engine.call(work)


def test_a_worker_without_a_library_says_what_to_install(engine):
    with pytest.raises(SparkFailure, match=r"No module named 'absent'\): install") as raised:
        engine.call(lambda: __import__("absent"))
    assert "\n" not in str(raised.value)


def test_a_cost_counts_the_tasks_memory_and_time(engine):
    busy = 0.5

    def hold():
        held = np.ones(600 * 2**20, np.uint8)
        start = time.process_time()
        while time.process_time() < start + busy:
            pass
        return len(held)

    with engine.measure() as small:
        engine.call(int)
    with engine.measure() as large:
        size = engine.call(hold)
    assert small.peak_bytes < size < large.peak_bytes
    assert large.cpu_seconds >= busy


def test_a_worker_that_cannot_see_the_store_refuses(tmp_path):
    store = tmp_path / "store"
    store.mkdir()
    units, paths = pack([locate(store), locate(tmp_path / "unwritten"), locate("s3://bucket/a")])
    assert paths == [str(store)]
    store.rmdir()
    (answer,) = run_batches(
        pack(str)[0], spark_logs.Relay(print, logging.INFO, "main"), [Batch(units, paths)]
    )
    assert isinstance(answer.error, InputError)
    assert f"cannot see {store}: use s3://" in str(answer.error)


@pytest.fixture(params=[LocalEngine, SparkEngine])
def any_engine(request, session):
    with request.param() as engine:
        yield engine


@pytest.mark.parametrize(("sizes", "count"), [([0, 7000, 1, 0, 300], 4), ([5], 1), ([0], 2)])
def test_a_shuffle_gives_each_bucket_its_rows_in_order(any_engine, sizes, count):
    def scatter(unit):
        rng = np.random.default_rng(unit)
        wide = rng.integers(256, size=(sizes[unit], 200), dtype=np.uint8)
        # The last of several buckets stays empty.
        buckets = rng.integers(max(1, count - 1), size=sizes[unit])
        return {"wide": wide, "x": rng.random(sizes[unit])}, buckets, f"unit {unit}"

    units, spill = range(len(sizes)), (Scratch(MemoryLocation()), "spill")
    summaries, gathered = any_engine.shuffle(scatter, units, lambda *got: got, count, *spill)
    assert summaries == [f"unit {unit}" for unit in units]
    assert [bucket for bucket, _ in gathered] == list(range(count))
    for bucket, arrays in gathered:
        for name in ("wide", "x"):
            sent = [rows[name][buckets == bucket] for rows, buckets, _ in map(scatter, units)]
            np.testing.assert_array_equal(arrays[name], np.concatenate(sent), strict=True)


def test_nothing_is_gathered_after_a_unit_has_failed(any_engine, tmp_path):
    def scatter(unit):
        if unit == 1:
            raise InputError("bad input")
        return {"x": np.arange(3)}, np.arange(3), None

    def gather(bucket, _arrays):
        (tmp_path / str(bucket)).touch()

    with pytest.raises(InputError, match=r"^bad input$"):
        any_engine.shuffle(scatter, range(3), gather, 3, Scratch(MemoryLocation()), "spill")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("method", ["committee", "cnn"])
def test_spark_and_threads_choose_the_same_rows(engine, tmp_path, method):
    source = save(numbered(4000), tmp_path / "in.parquet")
    settings = Settings(label="label", method=method, keep=300, shard_rows=1500)
    reduce_files(source, tmp_path / "spark.parquet", settings, engine)
    with LocalEngine() as local:
        reduce_files(source, tmp_path / "local.parquet", settings, local)
    chosen = pq.read_table(tmp_path / "spark.parquet")
    assert len(chosen) == 300
    assert chosen.equals(pq.read_table(tmp_path / "local.parquet"))
    assert len(list(tmp_path.iterdir())) == 3, "no scratch is left"


def test_requests_to_the_store_grow_with_files_plus_shards(
    engine, session, s3_proxy, s3_bucket, monkeypatch
):
    def requests(files, shards):
        folder = locate(s3_bucket) / str(files)
        for file in range(files):
            (folder / f"in/{file}.parquet").create(to_parquet(separable(150, file, 150 * file)))
        settings = Settings(label="label", method="random", shard_rows=150 * files // shards)
        before = len(s3_proxy.requests)
        reduce_files(f"{folder}/in", f"{folder}/out.parquet", settings, engine)
        paths = [path for _, path in s3_proxy.requests[before:]]
        assert len({path for path in paths if re.search(r"/blocks/\d+$", path)}) == shards
        assert len({path for path in paths if re.search(r"/chosen/\d+$", path)}) == files
        return len(paths)

    monkeypatch.setitem(session.sparkContext.environment, "AWS_ENDPOINT_URL", s3_proxy.endpoint)
    monkeypatch.setattr("leanset.io.source._MAX_FILES", 0)  # Each file has a scan task of its own.
    assert requests(12, 8) <= 2 * requests(6, 4)


def test_two_nights_with_a_size_search_match_the_local_engine(session, tmp_path):
    settings = {"label": "label", "model": "naive-bayes", "max_loss": 5, "features": "pearson"}
    for night in range(2):
        save(separable(1500, night, 1500 * night), tmp_path / "in" / f"{night}.parquet")
        for engine in ("local", "spark"):
            leanset.run(tmp_path / "in", tmp_path / engine, engine=engine, **settings)
        assert leanset.load(tmp_path / "spark").equals(leanset.load(tmp_path / "local"))
    assert manifest(tmp_path / "spark").counts.read == 1500


def plain_frame(session, rows=600):
    label = (F.col("id") % 3).alias("y")
    return session.range(rows, numPartitions=3).select("id", label, (label + F.rand(1)).alias("x"))


def test_a_frame_keeps_its_exact_schema_and_values(session):
    extras = {
        "a.b `c`, (d)": F.col("x").cast("float"),
        "tiny": F.lit(7).cast("tinyint"),
        "price": F.lit(Decimal("1234567890123456789012.345678")) + F.col("id"),
        "when": F.timestamp_micros(F.col("id") * 10**13 - 10**16 + 1),
        "wall": F.lit(datetime(1500, 1, 2, 3, 4, 5, 6).isoformat()).cast("timestamp_ntz"),
        "day": F.lit(date(2024, 2, 29)),
        "span": F.lit(timedelta(days=1, microseconds=1)),
        "nested": F.struct(F.array("id", F.lit(None)).alias("l"), F.create_map(F.lit("k"), "y")),
        "bytes": F.col("id").cast("string").cast("binary"),
        "gaps": F.when(F.col("id") % 2 == 0, "even"),
        "void": F.lit(None),
    }
    frame = plain_frame(session).select("*", *(c.alias(name) for name, c in extras.items()))
    frame = frame.withMetadata("y", {"comment": "the class"})
    chosen = leanset.spark.reduce(frame, label="y", keep=60, method="random")
    assert chosen.schema == frame.schema
    originals, rows = {row.id: row for row in frame.collect()}, chosen.collect()
    assert len({row.id for row in rows}) == 60
    assert rows == [originals[row.id] for row in rows]


def test_staging_on_s3_keeps_only_the_chosen_rows(session, s3_endpoint):
    staging = make_bucket(s3_endpoint)
    frame = plain_frame(session)
    chosen = leanset.spark.reduce(
        frame, label="y", staging=staging, method="importance", weight_column="w"
    )
    assert chosen.columns == [*frame.columns, "w"]
    weights = [row.w for row in chosen.collect()]
    assert len(weights) == 60
    assert len(set(weights)) > 1
    left = {entry.location.uri.split("/")[-2] for entry in locate(staging).walk()}
    assert left == {"subset", "subset-ids"}


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda frame: frame, {"label": "nope"}, "nope"),
        (lambda frame: frame.filter("id < 0"), {}, "no rows"),
        (lambda frame: frame.select("*", "x"), {}, "two columns named 'x'"),
        (lambda frame: frame, {"method": "importance"}, "weight_column"),
        (lambda frame: frame, {"max_loss": 1}, "held-out rows"),
        (lambda frame: frame.selectExpr("*", "interval 1 year as age"), {}, "'age'.*cast it"),
        (lambda frame: frame.collect(), {}, "batch DataFrame"),
    ],
)
def test_a_bad_frame_is_refused_and_leaves_nothing(session, tmp_path, change, settings, message):
    with pytest.raises(InputError, match=message):
        leanset.spark.reduce(
            change(plain_frame(session)), staging=tmp_path, **{"label": "y"} | settings
        )
    assert locate(tmp_path).walk() == []


@pytest.mark.parametrize(
    ("zone", "timestamp_type"),
    [("UTC", "INT96"), ("America/Los_Angeles", "INT96"), ("Europe/Berlin", "TIMESTAMP_MICROS")],
)
def test_legacy_calendar_is_read_as_spark_reads_it(session, tmp_path, zone, timestamp_type):
    days = ["0001-01-01", "0100-02-28", "0100-03-01", "1000-03-01", "1582-10-04", "1582-10-15"]
    days += ["1850-06-01", "2024-02-29"]
    writer = session.newSession()
    writer.conf.set("spark.sql.session.timeZone", zone)
    writer.conf.set("spark.sql.parquet.outputTimestampType", timestamp_type)
    for name in ("datetime", "int96"):
        writer.conf.set(f"spark.sql.parquet.{name}RebaseModeInWrite", "LEGACY")
    values = ", ".join(f"('{day} 23:30:00')" for day in days)
    writer.sql(
        "select date(text) day, array(named_struct('local', to_timestamp_ntz(text), "
        f"'at', timestamp(text))) events from values {values}, (null) t(text)"
    ).coalesce(1).write.parquet(str(tmp_path / "in"))

    def read_with_spark(path):
        columns = "string(day)", "unix_micros(events[0].at)", "string(events[0].local)"
        return [tuple(row) for row in writer.read.parquet(str(path)).selectExpr(*columns).collect()]

    table, expected = read(tmp_path / "in"), read_with_spark(tmp_path / "in")
    event = pc.list_flatten(table["events"]).combine_chunks()
    assert table["day"].cast("string").to_pylist() == [*days, None]
    assert event.field("at").cast("int64").to_pylist() == [row[1] for row in expected]
    assert event.field("local").cast("date32").cast("string").to_pylist() == [*days, None]
    write_table([table], table.schema, locate(tmp_path / "out.parquet"))
    assert read(tmp_path / "out.parquet").to_pylist() == table.to_pylist()
    output = writer.read.parquet(str(tmp_path / "out.parquet")).selectExpr("string(day)")
    assert [row[0] for row in output.collect()] == [*days, None]
