import os
import traceback
from types import SimpleNamespace

import pytest
from urllib3.exceptions import SSLError

from leanset.errors import InputChanged, MissingObject, StorageError
from leanset.objects import TransientFault, locate, s3_requests, s3_streams
from leanset.objects.s3_client import client
from tests.s3_servers import ACCESS_KEY, SECRET_KEY, Fault, free_ports

PART = 5 << 20


@pytest.fixture
def file(s3_bucket, monkeypatch):
    monkeypatch.setattr(s3_streams, "PART_BYTES", PART)
    return locate(s3_bucket) / "file"


def open_uploads(file):
    return client().list_multipart_uploads(Bucket=file.bucket).get("Uploads", [])


def test_a_long_stream_goes_up_in_parts(file, s3_proxy):
    data = os.urandom(2 * PART + 7)
    with file.writer() as stream:
        stream.write(data[:100])
        stream.write(data[100:])
    assert sum("partNumber" in path for _, path in s3_proxy.requests) == 3
    assert file.read() == data


def test_a_refused_or_failed_upload_leaves_no_parts(file, s3_proxy):
    assert file.create(b"first")
    assert not file.create(bytes(PART + 1))
    s3_proxy.faults.append(Fault("PUT", 403, path="partNumber=2"))
    with pytest.raises(StorageError, match="403"), file.writer() as stream:
        stream.write(bytes(2 * PART + 1))
    assert (file.read(), open_uploads(file)) == (b"first", [])


def test_listing_and_deleting_go_past_a_thousand_keys(s3_bucket):
    root = locate(s3_bucket) / "many"
    names = [f"{number:04}" for number in range(1003)]
    for name in names:
        client().put_object(Bucket=root.bucket, Key=f"many/{name}/file", Body=b"x")
    assert len(root.walk()) == 1003
    assert root.folders() == names
    root.delete()
    assert root.walk() == []


@pytest.mark.parametrize("action", [503, 409, "lose"])
def test_a_conditional_write_is_retried_and_knows_its_own_work(file, s3_proxy, action):
    s3_proxy.faults.append(Fault("PUT", action))
    assert file.create(b"one")
    s3_proxy.faults.append(Fault("PUT", action))
    assert file.swap(b"two", file.read_versioned()[1])
    assert file.read() == b"two"
    assert not any(fault.times for fault in s3_proxy.faults)


def test_a_rival_with_the_same_bytes_is_not_mistaken_for_a_retry(file, s3_proxy):
    s3_proxy.faults.append(Fault("PUT", lambda: file.create(b"same")))
    assert not file.create(b"same")


def test_endless_conflict_is_an_error_not_a_lost_race(file, s3_proxy):
    s3_proxy.faults.append(Fault("PUT", 409, times=9))
    with pytest.raises(StorageError, match="409"):
        file.create(b"data")


@pytest.mark.parametrize("action", [500, "cut", "lose"])
def test_a_read_is_retried(file, s3_proxy, action):
    file.create(b"0123456789")
    s3_proxy.faults.append(Fault("GET", action))
    assert file.read() == b"0123456789"


@pytest.mark.parametrize(
    ("action", "cause"),
    [(403, "AccessDenied"), (503, "SlowDown"), ("cut", "connection"), ("stall", "timed out")],
)
def test_a_lasting_fault_is_one_line_without_keys(file, s3_proxy, monkeypatch, action, cause):
    file.create(b"0123456789")
    monkeypatch.setenv("LEANSET_S3_TIMEOUT", "0.2" if action == "stall" else "60")
    s3_proxy.faults.append(Fault("GET", action, times=9))
    with pytest.raises(StorageError, match=f"cannot read {file}: .*{cause}") as caught:
        file.read()
    shown = "".join(traceback.format_exception(caught.value))
    assert ACCESS_KEY not in shown
    assert SECRET_KEY not in shown


@pytest.fixture
def pauses(s3_proxy, monkeypatch):
    """The default retries on a clock that only their pauses move."""
    pauses = []
    monkeypatch.delenv("AWS_MAX_ATTEMPTS")
    monkeypatch.setattr(s3_requests, "FIRST_PAUSE", 0.2)
    clock = SimpleNamespace(sleep=pauses.append, monotonic=lambda: sum(pauses))
    monkeypatch.setattr(s3_requests, "time", clock)
    return pauses


def test_throttling_is_outlasted_within_the_time_budget(file, s3_proxy, pauses, monkeypatch):
    file.create(b"data")
    s3_proxy.faults.append(Fault("HEAD", 503, times=9))
    assert file.stat().size == 4
    assert len(pauses) == 9

    pauses.clear()
    monkeypatch.setenv("LEANSET_S3_RETRY_SECONDS", "30")
    s3_proxy.faults.append(Fault("HEAD", 503, times=1000))
    with pytest.raises(TransientFault, match="503 on every attempt"):
        file.stat()
    assert sum(pauses) == pytest.approx(30)


def test_only_a_server_that_has_answered_is_waited_for(file, s3_proxy, pauses, monkeypatch):
    file.create(b"data")
    s3_proxy.shutdown()
    s3_proxy.server_close()
    with pytest.raises(TransientFault):
        file.stat()
    assert sum(pauses) == pytest.approx(60)

    pauses.clear()
    monkeypatch.setattr(s3_requests, "_have_answered", set())
    with pytest.raises(TransientFault, match="AWS_ENDPOINT_URL"):
        file.stat()
    assert sum(pauses) < 2


def test_a_refusal_is_not_repeated(file, s3_proxy, pauses):
    s3_proxy.faults.append(Fault("PUT", 403))
    with pytest.raises(StorageError, match="AccessDenied"):
        file.create(b"data")
    assert pauses == []


def test_tls_that_breaks_in_mid_body_is_retried(file, s3_proxy, monkeypatch):
    from botocore.response import StreamingBody

    def break_once(_body):
        monkeypatch.setattr(StreamingBody, "read", read)
        raise SSLError("record layer failure")

    file.create(b"data")
    read = StreamingBody.read
    monkeypatch.setattr(StreamingBody, "read", break_once)
    assert file.read() == b"data"
    assert StreamingBody.read is read


def test_a_conflict_on_completing_starts_the_upload_again(file, s3_proxy):
    data = os.urandom(PART + 1)
    s3_proxy.faults.append(Fault("POST", 409, path="uploadId"))
    assert file.create(data)
    assert sum(path.endswith("?uploads") for _, path in s3_proxy.requests) == 2
    assert (file.read(), open_uploads(file)) == (data, [])


def test_parts_are_equal_for_140_gib_and_then_reach_a_terabyte():
    sizes = [s3_streams.part_bytes(sent) for sent in range(10_000)]
    assert sizes.count(sizes[0]) * sizes[0] > 140 << 30
    assert max(sizes) <= 5 << 30
    assert sum(sizes) > 1 << 40


@pytest.mark.parametrize("code", ["InternalError", "AccessDenied"])
def test_a_key_that_a_bulk_delete_missed_is_retried_or_named(file, s3_proxy, code):
    (file / "part").create(b"data")
    missed = f"<DeleteResult><Error><Key>file/part</Key><Code>{code}</Code></Error></DeleteResult>"
    s3_proxy.faults.append(Fault("POST", missed.encode(), path="delete"))
    if code == "InternalError":
        file.delete()
        assert file.walk() == []
    else:
        with pytest.raises(StorageError, match=r"delete .*/file/part: .*AccessDenied.*credentials"):
            file.delete()


def test_a_web_server_is_not_taken_for_s3(file, s3_proxy):
    page = b"<html><body>Hello</body></html>"
    s3_proxy.faults += [Fault("GET", page, times=9), Fault("HEAD", page, times=9)]
    for call in (file.stat, file.read, file.walk):
        with pytest.raises(StorageError, match="does not answer as S3 does"):
            call()


def test_reading_ahead_grows_with_the_reading():
    data, fetched = os.urandom(10**7), []

    def fetch(start, stop):
        fetched.append(stop - start)
        return data[start:stop]

    reader = s3_streams.RangedReader(fetch, len(data))
    assert reader.read(1000) == data[:1000]
    assert sum(fetched) <= 8000
    assert b"".join(iter(lambda: reader.read(1000), b"")) == data[1000:]
    assert len(fetched) < 10


def test_an_object_replaced_between_two_ranges_is_noticed(file, monkeypatch):
    monkeypatch.setattr(s3_streams, "READ_AHEAD_BYTES", 2)
    file.create(b"0123456789")
    with file.open(file.stat().version) as stream:
        assert stream.read(2) == b"01"
        file.swap(b"abcdefghij", file.read_versioned()[1])
        with pytest.raises(InputChanged):
            stream.read(2)


def test_a_missing_bucket_is_not_a_missing_object(s3_bucket):
    with pytest.raises(StorageError, match="bucket does not exist") as caught:
        locate(f"{s3_bucket}-absent/file").read()
    assert not isinstance(caught.value, MissingObject)


def test_missing_keys_and_a_dead_server_name_the_fix(file, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_ports(1)[0]}")
    with pytest.raises(StorageError, match="AWS_ENDPOINT_URL"):
        file.read()
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(StorageError, match="no AWS credentials"):
        file.read()
