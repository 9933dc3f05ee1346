"""The examples that need the real checkpoint."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import fta_tf1
from fta_tf1._port import main

PAGE = (Path(__file__).parents[2] / "docs" / "tf1.md").read_text(encoding="utf-8")


def block(language):
    return re.search(rf"^```{language}\n(.*?)^```", PAGE, flags=re.DOTALL | re.MULTILINE)[1]


@pytest.fixture
def project(acrobot, tmp_path, monkeypatch):
    shutil.copytree(acrobot.parent, tmp_path / "tests" / "tf1" / "data")
    monkeypatch.chdir(tmp_path)


def test_the_after_code_restores_an_old_checkpoint_and_saves_one_that_loads(project, acrobot, params, recorded):
    page = {}
    exec(block("python"), page)
    ported = fta_tf1.load("run", page["params"], to="numpy")
    np.testing.assert_allclose(ported(page["batch"]), page["q_values"], rtol=0, atol=1e-5)

    with tf.Graph().as_default(), tf.Session() as session:
        states = tf.placeholder(tf.float32, [None, 6])
        with tf.variable_scope(params["name"]):
            q = page["q_network"](states, fta_tf1.FTA(params))
        tf.train.Saver().restore(session, str(acrobot / "model"))
        found = session.run(q, {states: recorded["states"]})
    np.testing.assert_allclose(found, recorded["q_values"], rtol=0, atol=1e-3)


def test_the_command_and_the_docstrings(project, capsys):
    command, _, shown = block("console").partition("\n")
    assert main(shlex.split(command)[2:]) == 0
    figures = re.compile(r"NumPy: \S+ \(\d+")
    assert figures.sub("", capsys.readouterr().out) == figures.sub("", shown)

    runner = doctest.DocTestRunner()
    for name in fta_tf1.__all__:
        examples = doctest.DocTestFinder().find(getattr(fta_tf1, name), module=False, globs=dict(vars(fta_tf1)))
        assert any(example.examples for example in examples), name
        for example in examples:
            runner.run(example)
    assert runner.failures == 0
