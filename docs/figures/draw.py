"""Draw the manual's own figures: `make figures`. Those of the experiments come from `fta-reproduce`."""

import re
from contextlib import chdir
from pathlib import Path

import numpy as np
from matplotlib import pyplot

import fta

BLUE, ORANGE, GREEN = "#0072B2", "#D55E00", "#009E73"


def save(figure: pyplot.Figure, name: str) -> None:
    figure.savefig(Path(__file__).with_name(f"{name}.png"), dpi=110)


def one_tile(ax: pyplot.Axes, tiling: fta.Tiling, tile: int, z: np.ndarray, colour: str, **style: object) -> None:
    out = fta.activate(z[:, None], tiling)[:, tile]
    out[1:][np.abs(np.diff(out)) > 0.05] = np.nan  # A jump is no line.
    ax.plot(z, out, color=colour, linewidth=2, **style)


def activation() -> None:
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(8.5, 2.5), layout="constrained")
    tiling, z = fta.Tiling(-2, 2, 8), np.linspace(-3, 3, 1201)
    image = left.imshow(
        fta.activate(z[:, None], tiling).T,
        "Blues",
        extent=(-3, 3, -0.5, 7.5),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
    )
    figure.colorbar(image, label="output")
    left.set(xlabel="input z", ylabel="tile", title="Tiling(-2, 2, 8)")
    right.axvspan(0, 0.5, color="0.92")
    one_tile(right, tiling, 4, z, BLUE)
    right.set(xlabel="input z", ylabel="output", title="Tile 4 alone", xlim=(-1.5, 2))
    save(figure, "activation")


def ramps() -> None:
    figure, axes = pyplot.subplots(1, 3, figsize=(8.5, 2.6), layout="constrained", sharey=True)
    z = np.linspace(-3, 5, 1601)
    for ax, eta in zip(axes, (0, 0.5, 2), strict=True):
        ax.axvspan(0, 2, color="0.92")
        one_tile(ax, fta.Tiling(-20, 20, 20, eta), 10, z, BLUE, label="paper")
        one_tile(ax, fta.Tiling(-20, 20, 20, eta, ramp="continuous"), 10, z, ORANGE, label="continuous", linestyle=":")
        ax.set(xlabel="input z", title=f"eta = {eta}")
    axes[0].set_ylabel("output of the tile [0, 2]")
    axes[0].legend(loc="lower center")
    save(figure, "ramps")


def overshoot() -> None:
    figure, ax = pyplot.subplots(figsize=(6.5, 3.2), layout="constrained")
    importance = np.linspace(0, 4, 401)
    ax.axhline(1, color="0.3", linewidth=0.8)
    ax.annotate("target", (0.02, 1.04))
    styles = {"plain": (ORANGE, "-"), "capped": ("#CC79A7", "--"), "sliding": (BLUE, "-"), "implicit": (GREEN, ":")}
    for name, (colour, line) in styles.items():
        rule = getattr(fta.step_rules, name)
        w = fta.sgd_update(np.zeros((401, 1)), [1.0], 1.0, alpha=1.0, importance=importance, rule=rule)
        ax.plot(importance, w[:, 0], line, color=colour, linewidth=2, label=name)
    ax.annotate("from here, the error grows", (2, 2), (2.3, 1.75), arrowprops={"arrowstyle": "->"})
    ax.set(xlabel="alpha × importance × (x · x)", ylabel="prediction after one update", xlim=(0, 4), ylim=(0, 2.3))
    ax.legend(loc="lower right", ncols=2)
    save(figure, "overshoot")


def diagnosis() -> None:
    z = np.random.default_rng(0).normal(0.3, 0.4, (256, 64))
    save(fta.diagnose(z, fta.Tiling(-20, 20, 20)).plot().figure, "diagnosis")


def tutorial() -> None:
    """The tutorial's own code saves its picture."""
    here = Path(__file__).parent
    page = (here.parent / "tutorial.md").read_text(encoding="utf-8").partition("## Check the bounds")[0]
    with chdir(here):
        exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, flags=re.DOTALL | re.MULTILINE)), {})


if __name__ == "__main__":
    for draw in (activation, ramps, overshoot, diagnosis, tutorial):
        draw()
