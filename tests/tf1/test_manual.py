"""The manual's commands, and the guide's two programs, which it marks `py` as they run in separate processes."""

import re
import shlex
import subprocess
import sysconfig
from pathlib import Path

from fta_tf1._port import main


def blocks(page, language):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE)


def test_the_guide(readers_folder):
    old, new = blocks("tf1.md", "py")
    _, command, program = shlex.split(blocks("tf1.md", "console")[0])
    Path(program).write_text(old, encoding="utf-8")
    subprocess.run([Path(sysconfig.get_path("scripts"), command), program], check=True)
    exec(new, page := {})
    assert page["old"].output_names == ("out/BiasAdd",)


def test_the_command_that_ports(readers_folder, capsys):
    command, _, shown = blocks("tf1-authors.md", "console")[-1].partition("\n")
    assert main([*shlex.split(command)[2:], "--force"]) == 0
    figures = re.compile(r"NumPy: \S+ \(\d+")
    assert figures.sub("", capsys.readouterr().out) == figures.sub("", shown)
