"""Check the library on the oldest supported versions and on each supported Python: `make compatibility`.

It needs python3.11, python3.12 and python3.13 on the PATH, and about 8 GB of disk for each environment.
"""

import argparse
import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHONS = {"oldest": "3.11", "pinned": "3.12", "newest": "3.13"}
EXTRAS = "all,mlx,tf1,river,sklearn,control"
"""All but those that bring a single study's rivals or environments."""
TESTS = [
    "tests/conformance/test_copy_weights.py",
    "tests/control/test_optimizer_studies.py",
    "tests/core/test_diagnosis.py",
    "tests/core/test_private_names.py",
    "tests/optimizers/test_optax_optimizers.py",
    "tests/released/test_released_files.py",
    "tests/streaming/test_river.py",
    "tests/streaming/test_sklearn.py",
    "tests/tf1/test_run.py",
]
"""These use the packages, and the parts of the frameworks, that the conformance suite does not."""


def minimums() -> dict[str, str]:
    """Every lower bound in pyproject.toml, by package."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lines = [*project["dependencies"], *(line for extra in project["optional-dependencies"].values() for line in extra)]
    return {match[1]: match[2] for line in lines if (match := re.match(r"([\w-]+)(?:\[\w+\])?>=([\d.]+)", line))}


def constraints_of(name: str) -> str:
    if name == "oldest":
        return "".join(f"{package}=={version}\n" for package, version in minimums().items())
    return (ROOT / "constraints.txt").read_text(encoding="utf-8") if name == "pinned" else ""


def install(name: str, folder: Path) -> str:
    """Make or update an environment, and return the versions that it has of the packages with a lower bound."""
    subprocess.run([f"python{PYTHONS[name]}", "-m", "venv", folder], check=True)
    pip, constraints = folder / "bin" / "pip", folder / "constraints.txt"
    constraints.write_text(constraints_of(name), encoding="utf-8")
    options = ["--quiet", "--no-compile", "--upgrade", "--upgrade-strategy=eager", "--constraint", constraints]
    subprocess.run([pip, "install", *options, f"{ROOT}[{EXTRAS}]", "equinox", "hypothesis", "pytest"], check=True)
    installed = json.loads(subprocess.check_output([pip, "list", "--format=json"]))
    bounded = {package.replace("_", "-").lower() for package in minimums()}
    return ", ".join(
        f"{each['name']} {each['version']}" for each in installed if each["name"].replace("_", "-").lower() in bounded
    )


def passes(folder: Path) -> bool:
    suite = [folder / "bin" / "fta-conform", "--backends", "numpy,strict,torch,jax,tensorflow,mlx"]
    runs = subprocess.run(suite, cwd=folder), subprocess.run([folder / "bin" / "pytest", "--quiet", *TESTS], cwd=ROOT)
    return all(run.returncode == 0 for run in runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", nargs="?", choices=PYTHONS, help="one environment; the default is all")
    parser.add_argument("--folder", type=Path, default=ROOT / ".venv" / "compatibility", help="where they are kept")
    options = parser.parse_args()
    rows, failed = ["| versions | Python | packages | outcome |", "|---|---|---|---|"], False
    for name in [options.versions] if options.versions else PYTHONS:
        folder = options.folder.resolve() / name
        packages, passed = install(name, folder), passes(folder)
        rows.append(f"| {name} | {PYTHONS[name]} | {packages} | {'passes' if passed else '**fails**'} |")
        failed |= not passed
    print("", *rows, sep="\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
