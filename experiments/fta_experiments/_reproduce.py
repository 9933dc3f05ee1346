"""The command `fta-reproduce`."""

import argparse
import dataclasses
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fta_experiments._catalogue import EXPERIMENTS, load
from fta_experiments._extras import require
from fta_experiments._runner.command import add_shared_options, chosen_jobs, run_command
from fta_experiments._runner.settings import describe, override, spell
from fta_experiments._runner.store import Store
from fta_experiments._runner.worker import configure


def _reproduce(options: argparse.Namespace) -> None:
    if options.name is None:
        if not options.list:
            raise ValueError(f"Name an experiment: {', '.join(EXPERIMENTS)}.")
        print("\n".join(f"{name:22}{about}" for name, (_, about) in EXPERIMENTS.items()))
        return
    require("experiments")
    configure()
    from fta_experiments._migrations import migrate
    from fta_experiments._runner.execute import execute
    from fta_experiments._runner.outputs import collect, publish

    experiment = load(options.name)
    folder = options.out or Path("results", f"{options.name}-{options.size}")
    settings = override(experiment.settings, experiment.quick if options.size == "quick" else {}, options.set)
    jobs = experiment.jobs(settings)
    indices = chosen_jobs(options.index, len(jobs))
    if options.list:
        print(*describe(settings), f"\n{len(jobs)} jobs, from 0 to {len(jobs) - 1}:", sep="\n")
        for index in indices:
            print(index, *(f"{name}={spell(value)}" for name, value in jobs[index].items()))
        return
    migrate(folder)
    store = Store(folder, options.name, dataclasses.asdict(settings))
    execute(store, indices, lambda i: partial(experiment.run, settings, jobs[i]), options.jobs, options.scheduler)
    if options.index is None:
        publish(folder, experiment.report(settings, collect(store, indices)))
        print(f"Tables, figures and claims.json are in {folder}.")
    else:
        print(f"Job {options.index} is saved in {folder}. The same command without --index writes the report.")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "fta-reproduce", description="Run an experiment of the FTA paper or of the sliding-step thesis."
    )
    parser.add_argument("name", nargs="?", choices=EXPERIMENTS, metavar="NAME", help="the experiment")
    parser.add_argument("--list", action="store_true", help="show the experiments, or NAME's settings and jobs")
    parser.add_argument(
        "--size", choices=("quick", "paper"), default="quick", help="about a minute (the default), or the paper's own"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="SETTING=VALUE", help="change a setting; lists take commas"
    )
    parser.add_argument("--index", type=int, metavar="I", help="run job I alone, as in a Slurm array")
    add_shared_options(parser, "results/NAME-SIZE")
    return run_command(parser, _reproduce, arguments)
