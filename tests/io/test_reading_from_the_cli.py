import io
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from leanset.cli import main
from leanset.objects import locate
from tests.io.inputs import save

LINES = [f"{n:04},{n % 7}.50,{'NA' if n % 2 else 'DE'}" for n in range(60)]
HALF = ["--method", "random", "--keep", "0.5"]


def test_a_headerless_csv_keeps_the_text_of_its_cells(tmp_path):
    source, output = save(tmp_path / "t.data", "\n".join(LINES)), tmp_path / "small.csv"
    assert main(["reduce", str(source), str(output), "--label", "last", *HALF]) == 0
    header, *lines = output.read_text().splitlines()
    assert header == "column_1,column_2,column_3"
    assert len(lines) == 30
    assert set(lines) < set(LINES)


def test_an_untidy_file_gives_the_same_subset(tmp_path):
    clean = "\n".join(["id,größe,label", *LINES])
    untidy = "A title\r\n\r\n" + clean.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    for name, encoding, text in [("clean", "utf-8", clean), ("untidy", "cp1252", untidy)]:
        source = save(tmp_path / f"{name}.csv", text.encode(encoding))
        paths = [str(source), str(tmp_path / f"{name}.parquet")]
        assert main(["reduce", *paths, "--label", "LABEL", "--encoding", encoding, *HALF]) == 0
    assert pq.read_table(tmp_path / "clean.parquet") == pq.read_table(tmp_path / "untidy.parquet")


def test_a_bad_row_early_in_a_long_s3_object_ends_in_one_line(s3_bucket, tmp_path):
    rows = "\n".join(LINES) + "\n"
    (locate(s3_bucket) / "t.csv").create(f"id,x,label\n{rows * 9}1,2\n{rows * 20_000}".encode())
    program = "import sys; from leanset.cli import main; sys.exit(main())"
    arguments = ["reduce", f"{s3_bucket}/t.csv", tmp_path / "small.csv", "--label", "label"]
    ended = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )
    assert ended.returncode == 2
    assert len(ended.stderr.splitlines()) == 1
    assert "'1,2' has 2 cells" in ended.stderr


@pytest.mark.parametrize("flag", ["--scores", "--validation"])
def test_formulas_reach_no_csv_file_that_is_written_beside_the_output(tmp_path, flag, capsys):
    rows = pa.table({"x": np.arange(200) / 7, "label": ["=1+1", "b"] * 100})
    pq.write_table(rows, tmp_path / "t.parquet")
    paths = [str(tmp_path / name) for name in ("t.parquet", "small.parquet", "more.csv")]
    assert main(["reduce", *paths[:2], flag, paths[2], "--label", "label", "--keep", "0.5"]) == 2
    assert "would run as a formula" in capsys.readouterr().err
    assert not (tmp_path / "more.csv").exists()


def test_formulas_pass_from_one_csv_file_to_another(tmp_path):
    source = save(tmp_path / "t.csv", "x,label\n" + "1,=1+1\n2,b\n" * 10)
    assert main(["reduce", str(source), str(tmp_path / "o.csv"), "--label", "label", *HALF]) == 0
    assert "1,=1+1" in (tmp_path / "o.csv").read_text().splitlines()


@pytest.mark.parametrize(("flags", "shown"), [([], rb"pay\xe9"), (["--json"], rb"pay\u00e9")])
def test_an_ascii_terminal_is_shown_escapes(tmp_path, monkeypatch, flags, shown):
    source = save(tmp_path / "t.csv", "x,label\n" + "1,payé\n2,b\n" * 10)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    paths = [str(source), str(tmp_path / "o.csv")]
    assert main(["reduce", *paths, "--label", "label", *HALF, *flags]) == 0
    assert shown in sys.stdout.buffer.getvalue()
