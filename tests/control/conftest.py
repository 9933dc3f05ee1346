import json
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

from fta_experiments._control.notice import notice
from fta_experiments._reproduce import main


@pytest.fixture(autouse=True)
def _as_in_a_new_process(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    notice.cache_clear()


class Results:
    def __init__(self, folder):
        self.folder, self.runs = folder, pd.read_csv(folder / "results.csv")
        self.curves = pd.read_csv(folder / "curves.csv")
        self.claims = {each["claim"]: each for each in json.loads((folder / "claims.json").read_bytes())}
        self.figures = {path.stem for path in folder.glob("*.png")}


def _arguments(name, folder, settings):
    return [name, "--jobs", "1", "--out", str(folder), *(f"--set={key}={value}" for key, value in settings.items())]


@pytest.fixture
def reproduce(tmp_path_factory):
    """Run `fta-reproduce` at its quick size, with these settings. Figures are made, but rendered only on request."""

    def run(name, *, render=False, **settings):
        folder = tmp_path_factory.mktemp(name)
        with pytest.MonkeyPatch.context() as patch:
            if not render:
                patch.setattr(Figure, "savefig", lambda self, file, **_: Image.new("RGB", (1, 1)).save(file, "png"))
            assert main(_arguments(name, folder, settings)) == 0
        return Results(folder)

    return run


@pytest.fixture
def refusal(tmp_path, capsys):
    """The message with which `fta-reproduce` refuses these settings, before it writes anything."""

    def run(name, **settings):
        assert main(_arguments(name, tmp_path / "out", settings)) == 2
        assert not (tmp_path / "out").exists()
        return capsys.readouterr().err

    return run
