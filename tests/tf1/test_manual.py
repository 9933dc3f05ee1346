"""The examples that need a real checkpoint. The manual marks them `py`, as they run from the project's folder."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

import fta_tf1
from fta_tf1._port import main


def blocks(page, language):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def project(acrobot, tmp_path, monkeypatch):
    shutil.copytree(acrobot.parent, tmp_path / "tests" / "tf1" / "data")
    monkeypatch.chdir(tmp_path)


def test_loading():
    session = doctest.DocTestParser().get_doctest("\n".join(blocks("tf1-checkpoints.md", "py")), {}, "page", None, 0)
    failed, attempted = doctest.DocTestRunner().run(session)
    assert (failed, attempted > 0) == (0, True)


def test_training():
    (example,) = blocks("tf1-training.md", "py")
    exec(example, page := {})
    assert page["optimizer"].state[page["network"][0].weight]["step"] == 1802


def test_the_command_and_the_docstrings(capsys):
    command, _, shown = blocks("tf1-port.md", "console")[0].partition("\n")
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
