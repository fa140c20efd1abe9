"""One suite for every back end."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from leanset.errors import InputChanged, InputError, MissingObject
from leanset.objects import MemoryLocation, locate


@pytest.fixture(params=["local", "memory", "s3"])
def root(request, tmp_path):
    if request.param == "s3":
        return locate(request.getfixturevalue("s3_bucket")) / "root"
    return locate(tmp_path / "root") if request.param == "local" else MemoryLocation()


def put(location, data):
    with location.writer() as file:
        file.write(data)


@pytest.mark.parametrize("name", ["plain", "a b/c+d%20=é?#.csv"])
@pytest.mark.parametrize("size", [0, 10, 2 << 20])
def test_what_is_written_is_read(root, name, size):
    data = os.urandom(size)
    put(root / name, data)
    assert (root / name).read().to_pybytes() == data
    assert [(entry.location, entry.size) for entry in root.walk()] == [(root / name, size)]
    assert root.walk()[0].version == (root / name).stat().version


def test_a_copy_can_be_repeated_and_outlives_its_source(root):
    source, copy = root / "one/a b+c%20é?#", root / "two/copy"
    put(source, b"data")
    copy.copy_from(source)
    copy.copy_from(source)
    (root / "one").delete()
    assert copy.read() == b"data"
    with pytest.raises(MissingObject):
        (root / "other").copy_from(source)


def test_a_location_survives_its_address_and_pickling(root):
    put(root / "a/b", b"data")
    for copy in (locate((root / "a/b").uri), pickle.loads(pickle.dumps(root / "a" / "b"))):
        assert copy.read() == b"data"


def test_a_missing_object_and_a_folder_are_not_objects(root):
    put(root / "folder/file", b"data")
    for location in (root / "absent", root / "folder", root / "folder/file/below"):
        assert location.stat() is None
        with pytest.raises(MissingObject):
            location.read()
        with pytest.raises(MissingObject), location.open():
            pass
    assert (root / "absent").walk() == (root / "absent").folders() == []


def test_a_write_shows_only_when_it_has_ended_well(root):
    put(root / "file", b"old")

    def fail_midway():
        with (root / "file").writer() as file:
            file.write(b"new")
            assert (root / "file").read() == b"old"
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_midway()
    assert [entry.location.read() for entry in root.walk()] == [b"old"]


def test_create_never_replaces(root):
    assert (root / "file").create(pa.py_buffer(b"first"))
    assert not (root / "file").create(b"first")
    assert not (root / "file").create(memoryview(b"second"), durable=False)
    assert (root / "file").read() == b"first"


def test_swap_needs_the_current_token(root):
    file = root / "file"
    file.create(b"one")
    data, token = file.read_versioned()
    assert data == b"one"
    assert file.swap(b"two", token)
    assert not file.swap(b"six", token)
    assert file.read() == b"two"
    token = file.read_versioned()[1]
    file.delete()
    assert not file.swap(b"ten", token)
    assert not file.exists()


def test_a_race_has_one_winner(root):
    if root.uri.startswith("s3") and os.environ.get("LEANSET_TEST_S3", "moto") == "moto":
        workers = 1  # moto checks a condition and writes in two steps.
    else:
        workers = 4
    file = root / "file"
    with ThreadPoolExecutor(workers) as pool:
        created = list(pool.map(file.create, [b"0", b"1", b"2", b"3"]))
        data, token = file.read_versioned()
        swapped = list(pool.map(lambda n: file.swap(b"new %d" % n, token), range(4)))
    assert sum(created) == sum(swapped) == 1
    assert data == b"%d" % created.index(True)
    assert file.read() == b"new %d" % swapped.index(True)


def test_open_gives_random_access_to_the_listed_version(root):
    file = root / "file"
    put(file, b"0123456789")
    version = file.stat().version
    with file.open(version) as stream:
        assert (stream.size(), stream.read_at(3, 6), stream.read_at(9, 8)) == (10, b"678", b"89")
    for change in (lambda: put(file, b"something else"), file.delete):
        change()
        with pytest.raises(InputChanged, match="rewritten or removed"), file.open(version):
            pass


def test_listing_and_deleting_keep_to_one_folder(root):
    for name in ("run/b", "run/a/x", "run/a/y/z", "run-2/c", "runner"):
        put(root / name, b"data")
    below = [entry.location for entry in (root / "run").walk()]
    assert below == [root / "run/a/x", root / "run/a/y/z", root / "run/b"]
    assert root.folders() == ["run", "run-2"]
    assert not (root / "run").holds(root / "run-2/c")
    (root / "run").delete()
    (root / "run").delete()
    assert [entry.location for entry in root.walk()] == [root / "run-2/c", root / "runner"]
    assert root.folders() == ["run-2"]


@pytest.mark.parametrize(
    "address", ["gs://b/k", "ftp://me:hush@x/y", "s3://me:hush@b/k", "s3://", ""]
)
def test_other_addresses_are_refused_without_being_quoted(address):
    with pytest.raises(InputError, match="s3://") as caught:
        locate(address)
    assert "hush" not in str(caught.value)


def test_memory_roots_are_separate_and_copy_nothing():
    first, data = MemoryLocation(), pa.py_buffer(b"data")
    (first / "file").create(data)
    assert (first / "file").read().address == data.address
    assert MemoryLocation().walk() == []
