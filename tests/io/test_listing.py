import pytest

from leanset.errors import InputError
from leanset.io.listing import list_files, refuse_overwrite
from leanset.objects import locate

DATA = ["a.csv", "day=1/b.parquet", "day=2/town=a%2Fb/c.parquet", "old/d.csv"]
NOISE = ["_SUCCESS", ".a.csv.crc", "a.csv.md5", "_temporary/0/e.csv", "README.md", "~$a.xlsx"]


@pytest.fixture
def root(store_uri):
    root = locate(store_uri)
    for name in DATA + NOISE:
        (root / name).create(b"data")
    (root / "empty.csv").create(b"")
    return root


def names(root, pattern="", exclude=()):
    files = list_files(f"{root}/{pattern}", exclude)
    return [file.uri.removeprefix(f"{root}/") for file in files]


def test_a_file_folder_or_glob_gives_only_data(root):
    assert names(root) == DATA
    assert names(root, "a.csv") == names(root, "*.csv") == ["a.csv"]
    assert names(root, "**/*.csv") == ["a.csv", "old/d.csv"]
    assert names(root, "day=[12]") == DATA[1:3]
    assert [file.partition for file in list_files(f"{root}/day=*")] == [
        (("day", "1"),),
        (("day", "2"), ("town", "a/b")),
    ]
    for nothing in ("absent", "*.tsv", "empty.csv"):
        with pytest.raises(InputError, match="holds no data"):
            names(root, nothing)


def test_what_leanset_writes_is_never_input(root):
    assert names(root, exclude=[root / "old", root / "a"]) == DATA[:3]
    with pytest.raises(InputError, match="where leanset writes"):
        names(root, "old/d.csv", exclude=[root / "old"])
    for input_, output in [("a.csv", "a.csv"), ("", "old/d.csv"), ("*.csv", "a.csv")]:
        with pytest.raises(InputError, match="part of the input"):
            refuse_overwrite(f"{root}/{input_}", root / output)
    refuse_overwrite(f"{root}/*.csv", root / "small.parquet")
    refuse_overwrite(f"{root}/a.csv", root / "old/d.csv")


def test_links_hide_neither_the_store_nor_the_input(tmp_path):
    root = locate(tmp_path / "input")
    (root / "a.csv").create(b"data")
    locate(tmp_path / "store/subset.csv").create(b"data")
    (tmp_path / "input/link").symlink_to(tmp_path / "store")
    assert names(root, exclude=[locate(tmp_path / "store")]) == ["a.csv"]
    with pytest.raises(InputError, match="part of the input"):
        refuse_overwrite(root.uri, locate(tmp_path / "store/subset.csv"))


def test_a_name_with_brackets_is_not_a_glob(tmp_path):
    root = locate(tmp_path)
    (root / "t[1]/a[2].csv").create(b"data")
    assert names(root, "t[1]") == names(root, "t[1]/a[2].csv") == ["t[1]/a[2].csv"]


def test_a_list_gives_each_file_once_in_its_order(root):
    files = list_files([f"{root}/old", f"{root}/a.csv", f"{root}/**/*.csv"])
    assert [file.uri for file in files] == [f"{root}/old/d.csv", f"{root}/a.csv"]
    with pytest.raises(InputError, match="absent"):
        list_files([f"{root}/a.csv", f"{root}/absent.csv"])
    with pytest.raises(InputError, match="part of the input"):
        refuse_overwrite([f"{root}/a.csv", f"{root}/old"], root / "old/new.csv")
    with pytest.raises(InputError, match="empty"):
        list_files([])
