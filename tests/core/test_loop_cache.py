"""The cache on disk never runs the wrong loop, and never stops a program."""

import importlib
import os
import subprocess
import sys

import pytest

numba = pytest.importorskip("numba")

FILES = {
    "settings": "SCALE = 2\nOFFSET = 1",
    "inner": """
from fta._arrays.numba import compiled
from cached_settings import SCALE

@compiled(no_cpython_wrapper=True)
def scaled(x):
    return SCALE * x
""",
    "outer": """
import cached_settings
from fta._arrays.numba import compiled
from cached_inner import scaled

@compiled(fastmath={"contract", "reassoc"})
def loop(x):
    return scaled(x) + cached_settings.OFFSET

def adding(number):
    return compiled()(lambda x: x + number)
""",
}


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """A function that imports the modules above anew, as another process would."""
    for name, source in FILES.items():
        (tmp_path / f"cached_{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def load():
        for name in FILES:
            sys.modules.pop(f"cached_{name}", None)
        return importlib.import_module("cached_outer")

    return load


def result_and_hits(loop, x):
    return loop(x), sum(loop.stats.cache_hits.values())


def test_a_loop_is_compiled_once(fresh):
    assert [result_and_hits(fresh().loop, 10) for _ in range(2)] == [(21, 0), (21, 1)]


def test_a_compiled_loop_does_not_take_the_compilers_lock_again(fresh):
    from numba.core import event

    loop = fresh().loop
    loop(10)
    with event.install_recorder("numba:compiler_lock") as locks:
        assert loop(10) == loop.compile((numba.typeof(10),))(10) == 21
        assert not locks.buffer
        assert loop.compile((numba.float64,))(0.25) == 1.5
        assert locks.buffer


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [("settings", "= 2", "= 3", 31), ("settings", "= 1", "= 5", 25), ("inner", "SCALE * x", "SCALE + x", 13)],
)
def test_an_upgrade_of_another_file_is_seen(fresh, tmp_path, file, old, new, expected):
    assert fresh().loop(10) == 21
    (tmp_path / f"cached_{file}.py").write_text(FILES[file].replace(old, new))
    assert [result_and_hits(fresh().loop, 10) for _ in range(2)] == [(expected, 0), (expected, 1)]


def test_loops_that_one_function_makes_are_kept_apart(fresh):
    for hits in 0, 1:
        assert [result_and_hits(fresh().adding(number), 10) for number in (1, 2)] == [(11, hits), (12, hits)]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", ["emptied", "halved", "overwritten in the middle"])
def test_a_damaged_cache_is_mended(fresh, tmp_path, suffix, damage):
    fresh().loop(10)
    for file in tmp_path.rglob(f"*.{suffix}"):
        data = file.read_bytes()
        start, end = data[: len(data) // 2], data[len(data) // 2 + 64 :]
        file.write_bytes({"emptied": b"", "halved": start}.get(damage, start + b"\xff" * 64 + end))
    assert [result_and_hits(fresh().loop, 10) for _ in range(2)] == [(21, 0), (21, 1)]


def test_an_entry_that_another_process_wrote_for_other_types_is_not_run(fresh, tmp_path):
    loop = fresh().loop
    assert (loop(10), loop(0.25)) == (21, 1.5)
    for_integers, for_floats = sorted(tmp_path.rglob("cached_outer.loop*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert result_and_hits(fresh().loop, 0.25) == (1.5, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="The user's cache is moved by a variable of Linux.")
@pytest.mark.parametrize(("home", "hits"), [("writable", 1), ("cached_inner.py", 0)])
def test_an_install_that_cannot_be_written_to(fresh, tmp_path, monkeypatch, home, hits):
    (tmp_path / "__pycache__").touch()  # A file in a folder's place stops even the superuser.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / home))
    assert [result_and_hits(fresh().loop, 10) for _ in range(2)] == [(21, 0), (21, hits)]


@pytest.mark.skipif(sys.platform != "linux", reason="The user's cache is moved by a variable of Linux.")
@pytest.mark.parametrize("cause", ["no home", "an empty variable"])
def test_the_working_folder_is_never_the_cache(fresh, tmp_path, monkeypatch, cause):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("XDG_CACHE_HOME", "")
    if cause == "no home":
        monkeypatch.delenv("XDG_CACHE_HOME")
        monkeypatch.delenv("HOME", raising=False)
        monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)  # A user with no name.
    assert [result_and_hits(fresh().loop, 10) for _ in range(2)] == [(21, 0), (21, 0)]
    assert list((tmp_path / "work").iterdir()) == []
    monkeypatch.setattr(numba.config, "CACHE_DIR", "chosen")
    assert [result_and_hits(fresh().loop, 10) for _ in range(2)] == [(21, 0), (21, 1)]
    assert (tmp_path / "work" / "chosen").is_dir()


def test_a_folder_that_is_lost_after_the_import(fresh, tmp_path):
    loop = fresh().loop
    (tmp_path / "__pycache__").rmdir()
    (tmp_path / "__pycache__").touch()
    assert loop(10) == 21


def test_processes_that_start_together_leave_a_cache_that_the_next_one_uses(tmp_path):
    source = """if True:
        import fta
        from numba.core import event
        with event.install_recorder("numba:compile") as compilations:
            print(fta.activate([0.375], fta.Tiling(0, 1, 4)), bool(compilations.buffer))
    """
    environment = os.environ | {"FTA_KERNELS": "1", "NUMBA_CACHE_DIR": str(tmp_path)}

    def outputs(count):
        command = [sys.executable, "-c", source]
        started = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) for _ in range(count)]
        return {each.communicate()[0].strip() for each in started}

    compiled, loaded = (f"[0.875 1.    0.875 0.   ] {compiles}" for compiles in (True, False))
    assert outputs(2) - {loaded} == {compiled}
    assert outputs(1) == {loaded}
