"""Turn finished jobs into tables, figures and claims."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from fta_experiments._runner.experiment import Report
from fta_experiments._runner.figures import draw
from fta_experiments._runner.store import FORMAT, Store, write_file, write_json
from fta_experiments._runner.worker import installed

_VERDICTS = {True: "holds", False: "DOES NOT HOLD", None: "cannot tell"}


def _write_csv(path: Path, table: Any) -> None:
    # A spreadsheet would run text that starts like a formula, and an environment's id is the user's text.
    safe = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    write_file(path, safe.to_csv(index=False, float_format="%.7g", lineterminator="\n").encode())


def _name_other_releases(places: list[dict[str, Any]]) -> None:
    """A learner that has since been corrected would give other results."""
    jobs: Counter[str] = Counter()
    for place in places:
        jobs[place.get("fuzzy-tiling", "")] += place["jobs"]
    for release in sorted(jobs.keys() - {installed().get("fuzzy-tiling", "")}):
        print(
            f"Jobs run by fuzzy-tiling {release}: {jobs[release]} of {jobs.total()}. They show how it learned. "
            "For the results of this release alone, choose a new folder with --out."
        )


def collect(store: Store, indices: Iterable[int]) -> Any:
    """One table of the jobs' runs. Also writes it, less its curves, and where the jobs ran."""
    tables, curves = [], set()
    places: dict[str, dict[str, Any]] = {}
    for index in indices:
        columns, about = store.load(index)
        curves |= {name for name, array in columns.items() if array.ndim > 1}
        cells = {name: list(array) if array.ndim > 1 else array[()] for name, array in columns.items()}
        tables.append(pd.DataFrame({"job": index} | cells))
        totals = {"jobs": 1, "seconds": about["seconds"], "cpu_seconds": about["cpu_seconds"]}
        place = places.setdefault(str(about["versions"]), about["versions"])
        place.update({name: round(place.get(name, 0) + value, 2) for name, value in totals.items()})
    runs = pd.concat(tables, ignore_index=True)
    _write_csv(store.folder / "results.csv", runs.drop(columns=list(curves)))
    write_json(store.folder / "versions.json", {"format": FORMAT, "ran_on": list(places.values())})
    print(f"{len(runs):,} runs, of which {runs['diverged'].sum():,} diverged.")
    _name_other_releases(list(places.values()))
    return runs


def publish(folder: Path, report: Report) -> None:
    points = []
    for name, panels in report.figures.items():
        if drawable := [panel for panel in panels if panel.lines]:
            image, table = draw(drawable)
            write_file(folder / f"{name}.png", image)
            points.append(table.assign(figure=name).set_index(["figure", "panel"]).reset_index())
    _write_csv(folder / "curves.csv", pd.concat(points))
    write_json(folder / "claims.json", report.claims)
    for claim in report.claims:
        if claim["measured"] != "not run":
            print(
                _VERDICTS[claim["holds"]], "{claim}\n    paper: {paper}\n    here: {measured}".format(**claim), sep=": "
            )
    if skipped := sum(claim["measured"] == "not run" for claim in report.claims):
        print(f"{skipped} claims need runs that these settings leave out.")
