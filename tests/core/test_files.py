import os
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fta._plumbing.files import write_whole


def test_kills_leave_the_old_file_and_one_draft(tmp_path):
    source = """if True:
        import os, pathlib, sys
        from fta._plumbing.files import write_whole
        os.fsync = lambda descriptor: os._exit(9)
        write_whole(pathlib.Path(sys.argv[1]), b"new")
    """
    path = tmp_path / "file"
    path.write_bytes(b"old")
    assert [subprocess.call([sys.executable, "-c", source, path]) for _ in range(3)] == [9] * 3
    assert path.read_bytes() == b"old"
    assert len([each for each in tmp_path.rglob("*") if each.is_file()]) == 2
    write_whole(path, b"new")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"new")


@pytest.mark.skipif(os.name == "nt", reason="Windows refuses to replace a file that another writer is replacing.")
def test_writers_of_one_file_all_succeed(tmp_path):
    contents = [bytes([writer]) * 10_000 for writer in range(100)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda content: write_whole(tmp_path / "file", content), contents))
    assert (tmp_path / "file").read_bytes() in contents
    assert [each.name for each in tmp_path.iterdir()] == ["file"]


def test_a_file_is_kept_unless_it_may_be_replaced(tmp_path):
    write_whole(tmp_path / "file", b"first", replace=False)
    with pytest.raises(FileExistsError):
        write_whole(tmp_path / "file", b"second", replace=False)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"first"]


def test_another_writer_may_remove_the_drafts_folder_as_it_is_found_to_exist(tmp_path, monkeypatch):
    def find_it_and_lose_it(*_):
        monkeypatch.undo()
        raise FileExistsError

    monkeypatch.setattr(os, "mkdir", find_it_and_lose_it)
    write_whole(tmp_path / "file", b"new")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"new"]


def test_the_writer_that_claims_a_new_file_fills_it(tmp_path, monkeypatch):
    touch = Path.touch

    def claim_it_as_a_second_writer_starts(path, **options):
        touch(path, **options)
        monkeypatch.undo()
        with pytest.raises(FileExistsError):
            write_whole(path, b"second", replace=False)

    monkeypatch.setattr(Path, "touch", claim_it_as_a_second_writer_starts)
    write_whole(tmp_path / "file", b"first", replace=False)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"first"]


@pytest.mark.skipif(os.name == "nt", reason="Making a link needs a privilege on Windows.")
def test_a_broken_link_in_place_of_the_drafts_folder_is_an_error(tmp_path):
    (tmp_path / "file").write_bytes(b"old")
    (tmp_path / f".saving-{zlib.crc32(b'file'):08x}").symlink_to(tmp_path / "gone")
    with pytest.raises(OSError, match="saving-"):
        write_whole(tmp_path / "file", b"new")
    assert (tmp_path / "file").read_bytes() == b"old"
