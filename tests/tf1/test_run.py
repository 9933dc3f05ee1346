"""The command `fta-run-tf1`. Only one test starts TensorFlow, which takes seconds."""

import json
import os
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import numpy as np
import pytest

import fta_tf1

COMMAND = Path(sysconfig.get_path("scripts"), "fta-run-tf1")
PROGRAM = Path(__file__).parent / "program"


@pytest.fixture
def run(tmp_path):
    """Write files under a new folder, and run a command there that also searches its `lib`."""

    def run(files, *arguments, command=COMMAND):
        for name, source in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(source), encoding="utf-8")
        path = os.pathsep.join(filter(None, [str(tmp_path / "lib"), os.environ.get("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": path}
        done = subprocess.run([command, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr

    return run


def test_a_tensorflow_1_program_trains_and_saves_a_checkpoint_that_loads(run, tmp_path):
    files = {f"app/{name}": (PROGRAM / name).read_text(encoding="utf-8") for name in ("train.py", "networks/tiled.py")}
    files["lib/modern.py"] = "import tensorflow as tf"
    files["app/main.py"] = """
        import train, modern
        import keras, tensorflow as tf, tensorflow.compat.v1 as v1, tensorflow.python.ops.nn as nn
        from keras.layers import Dense
        from tensorflow.keras import layers
        from tensorflow.python.framework import ops

        assert not hasattr(modern.tf, "placeholder")
        assert Dense is layers.Dense is tf.keras.layers.Dense and keras.Model.__module__.startswith("tf_keras")
        assert (v1.Session, nn.relu, ops.Graph) == (tf.Session, tf.nn.relu, tf.Graph)
        slim = tf.contrib.slim
        slim.fully_connected(train.states, 3)
    """
    status, printed, error = run(files, "--swap-fta", "app/main.py", "run/model")
    assert status == 1
    assert "AttributeError: tf.contrib.slim.fully_connected is missing" in error.splitlines()[-1], error
    found = json.loads(printed)
    assert (found["class"], found["width"]) == ("fta_tf1", 2)
    network = fta_tf1.load(tmp_path / "run", found["params"], to="numpy")
    np.testing.assert_allclose(network(found["states"]), found["q"], atol=1e-5)
    assert fta_tf1.load_adam(tmp_path / "run", found["params"], network).steps == len(found["states"]) - 1


@pytest.mark.parametrize(
    "source",
    [
        "import sys; print(__name__, __file__, sys.argv, sys.path[0]); sys.exit(7)",
        "import sys; sys.exit('stopped')",
        "try:\n    import helper\nexcept KeyError as error:\n    raise ValueError('größe') from error",
        "import absent",
        "print(",
        "raise KeyboardInterrupt",
        "import atexit, pickle\nclass Mine: pass\natexit.register(lambda: print(pickle.dumps(Mine())))",
    ],
)
def test_status_output_and_traceback_are_pythons(run, source):
    files = {"my app/main.py": source, "my app/helper.py": "import numpy\n{}['key']"}
    arguments = "my app/main.py", "--swap-fta", "-h", "--", "a b"
    assert run(files, *arguments) == run(files, *arguments, command=sys.executable)


def test_only_the_programs_files_get_stand_ins(run):
    probe = "import numpy as np; print(__name__, hasattr(np, 'float_'))"
    main = f"import sys; sys.path.append('shared'); import beside, above, installed; {probe}"
    files = {"app/main.py": main, "app/beside.py": probe, "shared/above.py": probe, "lib/installed.py": probe}
    assert run(files, "app/main.py") == (0, "beside True\nabove True\ninstalled False\n__main__ True\n", "")


def test_a_program_keeps_its_own_copy_of_gym(run):
    assert run({"main.py": "import gym", "gym/__init__.py": "print('mine')"}, "main.py") == (0, "mine\n", "")


def test_every_form_of_import(run):
    source = """
        import gym.spaces, numpy.linalg
        import gym.envs.registration as registration, numpy.random as random
        from gym import Env, spaces
        from gym.spaces.box import Box
        from gym.utils import seeding
        from numpy import *
        from numpy.linalg import norm

        assert Box is spaces.Box is gym.spaces.Box and registration.make is gym.make and Env is gym.Env
        assert norm is numpy.linalg.norm and random.rand and ones(2, numpy.int).sum() == 2 and seeding.np_random
        try:
            from tensorflow.contrib.layers import fully_connected
        except ImportError as error:
            print(error)
        from gym.wrappers import Monitor
    """
    status, printed, error = run({"main.py": source}, "main.py")
    assert printed.startswith("tensorflow.contrib.layers.fully_connected is missing"), error
    assert (status, error.splitlines()[-1].endswith("has no stand-in for gym.wrappers.Monitor.")) == (1, True)


def test_the_class_is_swapped_only_on_request_even_in_a_module_called_fta(run):
    main = "from fta import FTA; print(FTA.__module__, hasattr(FTA, 'func'))"
    files = {"main.py": main, "fta.py": "class FTA: pass", "other.py": ""}
    assert run(files, "main.py") == (0, "fta False\n", "")
    assert run(files, "--swap-fta", "main.py") == (0, "fta_tf1 True\n", "")
    assert "--swap-fta had no effect" in run(files, "--swap-fta", "other.py")[2]


def test_a_missing_program_or_extra_is_named(run):
    status, _, error = run({}, "absent.py")
    assert (status, "cannot open 'absent.py': No such file" in error) == (2, True)
    status, _, error = run({"main.py": "import sys; sys.modules['gymnasium'] = None; import gym"}, "main.py")
    assert (status, "pip install '.[tf1]'" in error.splitlines()[-1]) == (1, True)
