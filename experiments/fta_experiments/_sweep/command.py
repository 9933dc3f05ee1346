"""The options of `fta-sweep`, and what it does with them."""

import argparse
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fta_experiments._control.notice import notice
from fta_experiments._extras import require
from fta_experiments._runner.command import add_shared_options, chosen_jobs, count, run_command
from fta_experiments._runner.store import Store
from fta_experiments._runner.worker import configure
from fta_experiments._sweep.file import Sweep


def _list(sweep: Sweep, indices: range) -> None:
    for index in indices:
        job = sweep.job(index)
        varied = (f"{key}={json.dumps(value)}" for key, value in sweep.varied(job).items())
        print(index, job.environment, job.agent, f"setting={job.setting}", f"run={job.run}", *varied)


def _run(sweep: Sweep, indices: range, options: argparse.Namespace) -> None:
    require("experiments")
    configure()
    from fta_experiments._runner.execute import execute
    from fta_experiments._runner.outputs import collect
    from fta_experiments._sweep.agents import plan
    from fta_experiments._sweep.results import check_file_names, task

    check_file_names(sweep)
    for index in sweep.jobs_to_check() if options.index is None else indices:
        plan(sweep.job(index), options.steps)  # A bad setting is refused now, and not hours later.
    folder = options.out or Path("results", options.file.stem + (f"-{options.steps}-steps" if options.steps else ""))
    store = Store(folder, "sweep", {**sweep.content, "--steps": options.steps})
    execute(store, indices, partial(task, sweep, options.steps), options.jobs, options.scheduler)
    if options.index is None:
        collect(store, indices)
    elif store.load(options.index)[0]["diverged"]:
        print("The run diverged.")
    print(f"The results are in {folder}.")


def _sweep(options: argparse.Namespace) -> None:
    sweep = Sweep(options.file)
    indices = chosen_jobs(options.index, sweep.jobs)
    for message in sweep.notices():
        notice(message)
    if options.list:
        _list(sweep, indices)
    else:
        _run(sweep, indices, options)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("fta-sweep", description="Run a sweep file of the FTA authors' program.")
    parser.add_argument("file", type=Path, metavar="FILE.json", help="the sweep file")
    parser.add_argument("index", type=int, nargs="?", metavar="INDEX", help="one job's number (default: all jobs)")
    parser.add_argument("--list", action="store_true", help="show the jobs, and run none")
    parser.add_argument("--steps", type=count, metavar="N", help="end each run after at most N steps")
    add_shared_options(parser, "results/FILE, or results/FILE-N-steps")
    return run_command(parser, _sweep, arguments)
