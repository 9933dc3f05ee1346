"""Run the conformance suite on the oldest supported versions and on each supported Python: `make compatibility`.

It needs python3.11, python3.12 and python3.13 on the PATH, and about 7 GB of disk for each environment.
"""

import argparse
import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENTS = {"oldest": "3.11", "pinned": "3.12", "newest": "3.13"}
BOUNDED = ("numpy", "array-api-compat", "torch", "tensorflow", "keras", "jax", "flax")


def lower_bounds() -> str:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    requirements = [
        *project["dependencies"],
        *(line for extra in project["optional-dependencies"].values() for line in extra),
    ]
    bounds = dict(match.groups() for line in requirements if (match := re.match(r"([\w-]+)>=([\d.]+)", line)))
    return "".join(f"{name}=={bounds[name]}\n" for name in BOUNDED)


def check(name: str, folder: Path) -> tuple[bool, str]:
    """Whether the suite passes there, and a row of the table."""
    subprocess.run([f"python{ENVIRONMENTS[name]}", "-m", "venv", folder], check=True)
    constraints, report = folder / "constraints.txt", folder / "report.json"
    constraints.write_text({"oldest": lower_bounds(), "pinned": (ROOT / "constraints.txt").read_text()}.get(name, ""))
    install = ["install", "--quiet", "--no-compile", "--upgrade", "--constraint", constraints, f"{ROOT}[all,mlx]"]
    subprocess.run([folder / "bin" / "pip", *install], check=True)
    report.unlink(missing_ok=True)
    command = [folder / "bin" / "fta-conform", "--backends", "numpy,strict,torch,jax,tensorflow,mlx", "--json", report]
    passed = subprocess.run(command, cwd=folder).returncode == 0
    versions = json.loads(report.read_text())["versions"]
    listed = ", ".join(f"{package} {versions[package]}" for package in BOUNDED if package in versions)
    return passed, f"| {name} | {versions['python']} | {listed} | {'passes' if passed else '**fails**'} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=ENVIRONMENTS, help="one environment; the default is all")
    parser.add_argument("--folder", type=Path, default=ROOT / ".venv" / "compatibility", help="where they are kept")
    options = parser.parse_args()
    results = [
        check(name, options.folder.resolve() / name) for name in ([options.only] if options.only else ENVIRONMENTS)
    ]
    print(
        "", "| versions | Python | packages | the suite |", "|---|---|---|---|", *(row for _, row in results), sep="\n"
    )
    sys.exit(0 if all(passed for passed, _ in results) else 1)
