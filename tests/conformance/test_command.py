import json
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

HONEST = """
import numpy as np

def fta(z, low, high, tiles, eta):
    width = (high - low) / tiles
    edges = np.float32(low + width * np.arange(tiles))
    d = np.maximum(edges - z[..., None], 0) + np.maximum(z[..., None] - width - edges, 0)
    return np.where(d <= eta, 1 - d, 0).reshape(len(z), -1)

def clipped(*arguments):
    return np.maximum(fta(*arguments), 0)
"""


@pytest.mark.parametrize("module", ["fta", "fta.py", "./fta.py", "sub folder/fta.py", "package.fta", "sibling"])
def test_a_candidate_may_be_called_fta(tmp_path, module):
    for path in ("fta.py", "sub folder/fta.py", "package/fta.py"):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(HONEST)
    (tmp_path / "sibling.py").write_text("from fta import fta")
    command = [Path(sys.executable).with_name("fta-conform"), "--candidate", f"{module}:fta", "--backends", "numpy"]
    if module != "fta":  # That no check imports the library needs showing only once.
        command += ["--checks", "independent-rows"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "PASSED" in done.stdout


def test_a_file_saved_on_windows(conform):
    Path("windows.py").write_text("# η\n" + HONEST, encoding="utf-8-sig", newline="\r\n")
    assert conform("--candidate", "windows.py:fta", "--backends", "numpy")[0] == 0


def test_a_failure_exits_1_and_is_in_the_json(conform):
    Path("mine.py").write_text(HONEST)
    status, printed = conform("--candidate", "mine:clipped", "--backends", "numpy", "--json", "report.json")
    assert status == 1
    assert printed.count("clipped negatives") == 2
    report = json.loads(Path("report.json").read_text(), parse_constant=pytest.fail)
    assert (report["version"], report["passed"], report["causes"]) == (1, False, ["clipped negatives"])
    assert report["versions"]["numpy"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import no_such_package", "No module named 'no_such_package'"),
        ("def fta(:", "SyntaxError"),
        ("def fta(*arguments):\n    raise KeyError('lost')", "KeyError: 'lost' (at mine.py, line 2)"),
        ("raise SystemExit(0)", "SystemExit"),
    ],
)
def test_a_candidate_that_raises_is_a_failure_without_a_traceback(conform, source, message):
    Path("mine.py").write_text(source)
    status, printed = conform("--candidate", "mine.py:fta", "--backends", "numpy")
    assert status == 1
    assert message in printed
    assert "Traceback" not in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--backends cupy", "backends must be among"),
        ("--checks everything", "checks must be among"),
        ("--level paper", "needs a candidate"),
        ("--candidate mine.py:fta", "needs the backend"),
        ("--candidate mine.py --backends numpy", "MODULE:FUNCTION"),
        ("--candidate lost.py:fta --backends numpy", "no file 'lost.py'"),
        ("--candidate lost.module:fta --backends numpy", "no module 'lost.module'"),
        ("--candidate mine.py:other --backends numpy", "nothing called 'other'"),
        ("--candidate mine.py:np --backends numpy", "must be a function"),
        ("--html lost/report.html", "cannot write"),
        ("--check-vectors lost.json", "lost.json"),
    ],
)
def test_a_wrong_call_exits_2(conform, arguments, message):
    Path("mine.py").write_text(HONEST)
    status, printed = conform(*arguments.split())
    assert status == 2
    assert message in printed


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_plots_the_failure(conform):
    Path("mine.py").write_text(HONEST)
    conform("--candidate", "mine:clipped", "--backends", "numpy", "--html", "report.html")
    page = Page("report.html")
    assert {"table", "svg", "circle"} <= set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert "clipped negatives" in page.text


def test_a_candidates_names_and_messages_stay_text(conform):
    markup = "</title><script>alert(1)</script>"
    Path("<img>.py").write_text(f"def fta(*arguments):\n    raise ValueError({markup!r} + '\\udc80')")
    assert conform("--candidate", "<img>.py:fta", "--backends", "numpy", "--html", "report.html")[0] == 1
    page = Page("report.html")
    assert not {"script", "img"} & set(page.tags)
    assert markup in page.text
    assert "<img>.py" in page.text
