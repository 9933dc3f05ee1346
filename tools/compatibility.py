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
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
# These use the packages, and the parts of the frameworks, that the conformance suite does not.
TESTS = (
    "tests/control/test_optimizer_studies.py",
    "tests/core/test_diagnosis.py",
    "tests/core/test_private_names.py",
    "tests/optimizers/test_keras_optimizer.py",
    "tests/optimizers/test_optax_optimizers.py",
    "tests/porting/test_copy_weights.py",
    "tests/streaming/test_sklearn.py",
    "tests/tf1/test_port.py",
    "tests/tf1/test_run.py",
)
RIVER_TESTS = ("tests/streaming/test_river.py",)
EXTRAS = "all,mlx,tf1,sklearn,control"
"""With `river`, these are all but the extras that serve only the studies."""


class Environment(NamedTuple):
    python: str
    constraints: str
    extras: str = f"{EXTRAS},river"
    tests: tuple[str, ...] = TESTS + RIVER_TESTS
    backends: str = "numpy,strict,torch,jax,tensorflow,mlx"


def minimums() -> dict[str, str]:
    """Every lower bound in pyproject.toml, by package."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lines = [*project["dependencies"], *(line for extra in project["optional-dependencies"].values() for line in extra)]
    return {match[1]: match[2] for line in lines if (match := re.match(r"([\w-]+)(?:\[\w+\])?>=([\d.]+)", line))}


def oldest(*, but: str = "") -> str:
    return "".join(f"{package}=={version}\n" for package, version in minimums().items() if package != but)


ENVIRONMENTS = {
    "oldest": Environment("3.11", oldest(), EXTRAS, TESTS),
    # River itself needs a NumPy that is newer than our oldest.
    "oldest-river": Environment("3.11", oldest(but="numpy"), "river,sklearn,fast", RIVER_TESTS, "numpy"),
    "pinned": Environment("3.12", (ROOT / "constraints.txt").read_text(encoding="utf-8")),
    "newest": Environment("3.13", ""),
}


def install(environment: Environment, folder: Path) -> str:
    """Make or update an environment, and return the versions that it has of the packages with a lower bound."""
    subprocess.run([f"python{environment.python}", "-m", "venv", folder], check=True)
    pip, constraints = folder / "bin" / "pip", folder / "constraints.txt"
    constraints.write_text(environment.constraints, encoding="utf-8")
    options = ["--quiet", "--no-compile", "--upgrade", "--upgrade-strategy=eager", "--constraint", constraints]
    wanted = [f"{ROOT}[{environment.extras}]", "equinox", "hypothesis", "pandas", "pytest"]
    subprocess.run([pip, "install", *options, *wanted], check=True)
    installed = json.loads(subprocess.check_output([pip, "list", "--format=json"]))
    bounded = {package.replace("_", "-").lower() for package in minimums()}
    return ", ".join(
        f"{each['name']} {each['version']}" for each in installed if each["name"].replace("_", "-").lower() in bounded
    )


def passes(environment: Environment, folder: Path) -> bool:
    suite = [folder / "bin" / "fta-conform", "--backends", environment.backends]
    tests = [folder / "bin" / "pytest", "--quiet", *environment.tests]
    runs = subprocess.run(suite, cwd=folder), subprocess.run(tests, cwd=ROOT)
    return all(run.returncode == 0 for run in runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", nargs="?", choices=ENVIRONMENTS, help="one environment; the default is all")
    parser.add_argument("--folder", type=Path, default=ROOT / ".venv" / "compatibility", help="where they are kept")
    options = parser.parse_args()
    rows, failed = ["| versions | Python | packages | outcome |", "|---|---|---|---|"], False
    for name in [options.versions] if options.versions else ENVIRONMENTS:
        environment, folder = ENVIRONMENTS[name], options.folder.resolve() / name
        packages, passed = install(environment, folder), passes(environment, folder)
        rows.append(f"| {name} | {environment.python} | {packages} | {'passes' if passed else '**fails**'} |")
        failed |= not passed
    print("", *rows, sep="\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
