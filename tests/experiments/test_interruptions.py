"""Wherever the jobs run and however they are cut short, the result is that of an unbroken run."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import distributed
import pytest

JOBS = 24
SETTINGS = f"seeds={JOBS}", "seeds_per_job=1", "rules=sliding", "steps=20", "long_steps=100000", "alphas=0.128,2.048"
RESULTS = "results.csv", "curves.csv", "claims.json", "figure-4.2.png"


def command(folder, *more):
    program = Path(sys.executable).with_name("fta-reproduce")
    return [program, "two-state", "--out", folder, *(f"--set={each}" for each in SETTINGS), *more]


def finish(folder, *more):
    subprocess.run(command(folder, *more), check=True, timeout=600)
    return results(folder)


def results(folder):
    return {name: (folder / name).read_bytes() for name in RESULTS}


def saved(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("jobs/*.npz")}


def wait_for(condition):
    deadline = time.monotonic() + 600
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


@contextlib.contextmanager
def running(folder, *more):
    """The command, in a process group of its own as in a terminal."""
    with subprocess.Popen(command(folder, *more), stderr=subprocess.PIPE, text=True, process_group=0) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def ctrl_c_is_heard():
    """A shell's background job ignores SIGINT, and so would every program that it starts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="module", autouse=True)
def _compile_once(tmp_path_factory):
    """A dozen processes run the same program."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path_factory.mktemp("compiled")))
        patch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        yield


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return finish(tmp_path_factory.mktemp("unbroken"), "--jobs=1")


@pytest.mark.usefixtures("ctrl_c_is_heard")
def test_after_one_job_of_an_array_a_ctrl_c_and_a_kill_the_same_command_continues(unbroken, tmp_path):
    subprocess.run(command(tmp_path, "--index=5"), check=True, timeout=600)
    alone = saved(tmp_path)
    assert list(alone) == ["00005.npz"]
    assert not (tmp_path / "results.csv").exists()

    with running(tmp_path, "--jobs=2") as process:
        wait_for(lambda: len(saved(tmp_path)) > 1 or process.poll())
        os.killpg(process.pid, signal.SIGINT)
        error = process.communicate(timeout=600)[1]
    assert process.returncode == 130
    assert "the same command continues" in error
    first = saved(tmp_path)

    with running(tmp_path, "--jobs=2") as process:
        wait_for(lambda: len(saved(tmp_path)) > len(first) or process.poll())
        process.kill()
        process.communicate(timeout=600)  # The workers hold the pipe open, so this also waits for them to end.
    second = saved(tmp_path)

    assert 1 < len(first) < len(second) < JOBS
    assert finish(tmp_path, "--jobs=1") == unbroken
    assert alone.items() <= first.items() <= second.items() <= saved(tmp_path).items()


def test_a_dask_cluster_finishes_after_one_of_its_two_workers_is_killed(unbroken, tmp_path):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(distributed.LocalCluster(n_workers=0, **loopback))
        client, workers = stack.enter_context(distributed.Client(cluster, set_as_default=False)), {}
        for name in ("doomed", "spared"):
            options = "--no-nanny --nthreads=1 --host=127.0.0.1 --dashboard-address=127.0.0.1:0 --no-dashboard"
            worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--name", name]
            workers[name] = stack.enter_context(subprocess.Popen([*worker, *options.split()], cwd=tmp_path))
            stack.callback(workers[name].kill)
        client.wait_for_workers(2, timeout=600)
        (doomed,) = (key for key, each in client.scheduler_info()["workers"].items() if each["name"] == "doomed")

        with running(tmp_path, f"--scheduler={cluster.scheduler_address}") as process:
            wait_for(lambda: (saved(tmp_path) and client.processing()[doomed]) or process.poll())
            workers["doomed"].kill()
            assert len(saved(tmp_path)) < JOBS
            error = process.communicate(timeout=600)[1]
        assert process.returncode == 0, error
        assert [each["name"] for each in client.scheduler_info()["workers"].values()] == ["spared"]
    assert results(tmp_path) == unbroken
