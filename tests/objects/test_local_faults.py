import errno
import os
import subprocess
import sys

import pytest

from leanset.errors import InputChanged, StorageError
from leanset.objects import locate

KILLED_IN_A_SWAP = """
import os, signal, sys
from leanset.objects import locate
file = locate(sys.argv[1])
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
file.swap(b"half", file.read_versioned()[1])
"""
COUNT_TO_FIFTY = """
import sys
from leanset.objects import locate
file, done = locate(sys.argv[1]), 0
print(flush=True)
input()
while done < 50:
    data, token = file.read_versioned()
    done += file.swap(b"%d" % (int(data) + 1), token)
"""


def fail_with(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


def test_a_killed_swap_leaves_no_lock_and_no_visible_draft(tmp_path):
    file = locate(tmp_path / "latest")
    file.create(b"old")
    assert subprocess.run([sys.executable, "-c", KILLED_IN_A_SWAP, file.uri]).returncode == -9
    assert [entry.location.read() for entry in locate(tmp_path).walk()] == [b"old"]
    assert file.swap(b"new", file.read_versioned()[1])


def test_swaps_from_two_processes_lose_no_update(tmp_path):
    file = locate(tmp_path / "count")
    file.create(b"0")
    command = [sys.executable, "-c", COUNT_TO_FIFTY, file.uri]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as first, subprocess.Popen(command, **pipes) as second:
        for process in (first, second):
            process.stdout.readline()
        for process in (first, second):
            process.stdin.write(b"\n")
            process.stdin.close()
    assert file.read() == b"100"


def test_a_full_disk_is_named_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", fail_with(errno.ENOSPC))
    with pytest.raises(StorageError, match="the disk is full"):
        locate(tmp_path / "file").create(b"data")
    assert list(tmp_path.iterdir()) == []


def test_create_works_without_hard_links(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "link", fail_with(errno.EPERM))
    assert locate(tmp_path / "file").create(b"data")
    assert (tmp_path / "file").read_bytes() == b"data"


def test_a_file_rewritten_while_it_is_open_is_noticed(tmp_path):
    file = locate(tmp_path / "file")
    file.create(b"data")
    with pytest.raises(InputChanged), file.open(file.stat().version):
        (tmp_path / "file").write_bytes(b"other data")


def test_a_folder_is_deleted_though_a_file_arrives_meanwhile(tmp_path, monkeypatch):
    folder, rmdir = locate(tmp_path / "folder"), os.rmdir
    (folder / "early").create(b"data")

    def arrive_first(*arguments, **options):
        monkeypatch.undo()
        (folder / "late").create(b"data")
        rmdir(*arguments, **options)

    monkeypatch.setattr(os, "rmdir", arrive_first)
    folder.delete()
    assert not folder.path.exists()


def test_links_are_followed_once_and_never_deleted_through(tmp_path):
    locate(tmp_path / "real/file").create(b"data")
    (tmp_path / "real/loop").symlink_to(tmp_path / "real")
    (tmp_path / "link").symlink_to(tmp_path / "real")
    assert [entry.location.name for entry in locate(tmp_path / "link").walk()] == ["file"]
    locate(tmp_path / "link").delete()
    assert (tmp_path / "real/file").exists()
