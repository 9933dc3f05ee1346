"""The command `fta-run-tf1`. Only one test here starts TensorFlow, which takes seconds."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import numpy as np
import pytest

import fta_tf1
from fta_tf1._run import old_mnist
from fta_tf1._run.stand_in import REAL_LIBRARY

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
        assert type(train.states) is tf.Tensor and isinstance(train.q, tf.Tensor)
        for name, statement in {
            "tensorflow.contrib.factorization.KMeans": "from tensorflow.contrib.factorization import KMeans",
            "keras.layers.core": "import keras.layers.core",
            "keras.utils.np_utils": "from keras.utils import np_utils",
            "Keras 1's form Conv2D(8, 3, 3)": "keras.layers.Convolution2D(8, 3, 3)",
        }.items():
            try:
                exec(statement)
            except (ImportError, TypeError) as error:
                assert f"{name} is missing" in str(error) and "environment.yml" in str(error), error
            else:
                raise AssertionError(statement)
        learn = tf.contrib.learn
        learn.RunConfig()
    """
    status, printed, error = run(files, "--swap-fta", "app/main.py", "run/model")
    assert status == 1
    assert "AttributeError: tensorflow.contrib.learn.RunConfig is missing" in error.splitlines()[-1], error
    found = json.loads(printed)
    assert (found["class"], found["width"]) == (fta_tf1.FTA.__module__, 2)
    for params in None, found["params"]:
        network = fta_tf1.load(tmp_path / "run", params, to="numpy")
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
        from gym.envs.toy_text.frozen_lake import MAPS, FrozenLakeEnv
        from gym.envs.toy_text.utils import categorical_sample
        from gym.wrappers import Monitor
        from gym.wrappers import AtariPreprocessing
    """
    status, _, error = run({"main.py": source}, "main.py")
    assert (status, "gym.wrappers.AtariPreprocessing is missing" in error.splitlines()[-1]) == (1, True), error


def test_a_module_installed_packages_and_new_interpreters(run):
    probe = "import numpy as np; print(__name__, hasattr(np, 'float_'), flush=True)"
    child = "import subprocess, sys; subprocess.run([sys.executable, 'child.py'], check=True); print(sys.argv[1:])"
    files = {"lib/tool/__init__.py": probe, "lib/tool/train.py": f"import old, new; {probe}; {child}"}
    files |= {"lib/old.py": probe, "lib/new.py": probe, "child.py": f"import old, new; {probe}"}
    files["lib/sitecustomize.py"] = "print('site', flush=True)"
    each = "old True\nnew False\n__main__ True\n"
    expected = f"site\ntool True\n{each}site\n{each}['-m', '1']\n"
    assert run(files, "--also", "old", "-m", "tool.train", "-m", "1") == (0, expected, "")


def test_numpy_is_as_lenient_as_it_was(run):
    helper = """
        import numpy as np

        def store(one):
            numbers, objects, plain = np.zeros(3), np.empty(1, object), {}
            numbers[0], objects[0], plain[0] = one, one, one
            numbers[0] += one
            numbers[1:] = np.array([3, 4])
            return numbers.tolist(), objects[0] is plain[0] is one, float(one), int(one)
    """
    main = """
        import math, cloudpickle, helper, numpy as np
        one = np.array([1.5])
        print(*helper.store(one), np.array([1], copy=False), np.array([[1], [2, 3]]).dtype, np.reshape([2, one], -1))
        assert cloudpickle.loads(cloudpickle.dumps(lambda: np.float))() is float
        try:
            np.zeros(2)[0] = np.ones(2)
        except ValueError:
            print(math.cos(one))
    """
    _, printed, error = run({"main.py": main, "helper.py": helper}, "main.py")
    assert printed.startswith("[3.0, 3.0, 4.0] True 1.5 1 [1] object [2.  1.5]\n"), error
    if np.lib.NumpyVersion(np.__version__) >= "2.4.0":
        assert "before version 2.4, NumPy took an array of one element" in error.splitlines()[-1]


def test_the_class_is_swapped_only_on_request_even_in_a_module_called_fta(run):
    main = "from fta import FTA; print(FTA.__module__, hasattr(FTA, 'func'))"
    files = {"main.py": main, "fta.py": "class FTA: pass", "other.py": ""}
    assert run(files, "main.py") == (0, "fta False\n", "")
    assert run(files, "--swap-fta", "main.py") == (0, f"{fta_tf1.FTA.__module__} True\n", "")
    assert "--swap-fta had no effect" in run(files, "--swap-fta", "other.py")[2]


def test_a_missing_program_or_extra_is_named(run):
    status, _, error = run({}, "absent.py")
    assert (status, "cannot open 'absent.py': No such file" in error) == (2, True)
    status, _, error = run({"main.py": "import sys; sys.modules['gymnasium'] = None; import gym"}, "main.py")
    assert (status, "pip install '.[tf1]'" in error.splitlines()[-1]) == (1, True)


def test_mnist_is_never_downloaded(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"downloads nothing\. Put train-images-idx3-ubyte\.gz, "):
        old_mnist.read_data_sets(tmp_path)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("print 'hello'", "Python 2"),
        ("try: pass\nexcept KeyError, error: pass", "Python 2"),
        ("import helper", "Python 2"),
        ("import cPickle", "Python 2"),
        ("xrange(2)", "Python 2"),
        ("{}.iteritems()", "Python 2"),
        ("from scipy.sparse.linalg.eigen.arpack import eigsh", "today's libraries"),
        ("from collections import Mapping", "today's libraries"),
        ("import gym; gym.logger.MIN_LEVEL", "gym.logger.MIN_LEVEL is missing"),
        ("import gym; gym.make('NChain-v0')", "today's libraries"),
        ("import gym.envs.algorithmic.copy_", "gym.envs.algorithmic.copy_ is missing"),
    ],
)
def test_what_is_missing_points_to_the_real_library(run, source, cause):
    status, _, error = run({"main.py": source, "helper.py": "raise KeyError, 'key'"}, "main.py")
    assert (status, cause in error.splitlines()[-1], error.count(REAL_LIBRARY)) == (1, True, 1), error


def test_the_advice_names_a_section_and_a_file_that_exist():
    section, page, file = re.search(r'"(.*)" in (\S+)\. .* is (.*)\.$', REAL_LIBRARY).groups()
    assert f"\n## {section}\n" in (PROGRAM.parents[2] / page).read_text(encoding="utf-8")
    assert "tensorflow==1.15.5" in Path(file).read_text(encoding="utf-8")
