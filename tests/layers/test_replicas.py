"""Two replicas, fed ones and tens, share one `AutoFTA` state. Devices are set up at start, so each needs a process."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fta

SHARED = [1, (1 + 100) / 2]
TILING = fta.Tiling(-4, 4, 20, ramp="continuous")


def run(python, script, *arguments, **environment):
    source = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    return python(source, Path(__file__).with_name(script), *arguments, **environment)


def assert_shared(replicas, state=SHARED):
    """Each replica has the state of the whole batch, and has scaled its own part by it."""
    for value, replica in zip((1, 10), replicas, strict=True):
        assert_allclose(replica["state"], state, rtol=1e-6)
        assert_allclose(replica["features"], fta.activate([value / np.sqrt(state[1])], TILING), atol=1e-5)


@pytest.fixture(scope="module")
def processes(python, tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("The replicas are forked, to import PyTorch once.")
    folder = tmp_path_factory.mktemp("replicas")
    run(python, "two_processes.py", folder, KERAS_BACKEND="torch")
    ranks = [json.loads((folder / f"{rank}.json").read_text()) for rank in (0, 1)]
    return {name: [rank[name] for rank in ranks] for name in ranks[0]}


@pytest.mark.parametrize(
    "name",
    [
        "ddp",
        "ddp with checkpointing",
        "compiled ddp",
        "keras in ddp",
        "fsdp",
        "fully_shard",
        "a given group",
        "python reducer and a group",
        "dtensor",
    ],
)
def test_processes_share_one_state(processes, name):
    assert_shared(processes[name])


@pytest.mark.parametrize("name", ["python reducer", "compiled python reducer"])
def test_a_model_that_hides_its_processes_is_refused(processes, name):
    assert all("AutoFTA(process_group=" in rank for rank in processes[name])


def test_a_larger_part_of_the_batch_counts_for_more(processes):
    assert_shared(processes["one row and three"], [1, (1 + 3 * 100) / 4])


def test_a_process_does_not_wait_for_others_that_are_not_calling(processes):
    assert [rank["state"] for rank in processes["separate models"]] == [[1, 1], [2, 100]]
    assert processes["uneven inputs"][1]["state"][0] == 2


@pytest.fixture(scope="module")
def devices(python):
    printed = run(python, "two_devices.py", KERAS_BACKEND="tensorflow")
    return json.loads(printed.splitlines()[-1])


@pytest.mark.parametrize("name", ["MirroredStrategy", "pmap of Linen", "shard_map of NNX", "a sharded batch"])
def test_devices_share_one_state(devices, name):
    assert_shared(devices[name])


def test_fit_under_a_strategy_counts_each_batch_once(devices):
    assert devices["fit"] == [[3, 50.5], [3, 50.5]]
