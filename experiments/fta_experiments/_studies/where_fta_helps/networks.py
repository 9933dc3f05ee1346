"""The networks that are compared. They share the first layer, and differ in the second."""

from dataclasses import replace

from fta import Tiling
from fta_experiments._control.design import Design

RIVAL = "norm-relu"
NAMES = {
    RIVAL: "LayerNorm, ReLU",
    "norm-fta": "LayerNorm, FTA ±3",
    "fta-20": "FTA ±20",
    "overflow": "FTA ±4, overflow tile",
    "fta-4": "FTA ±4",
    "tanh-4": "4 tanh(z / 4), FTA ±4",
    "tanh-1": "tanh, FTA ±1",
}


def design_of(network: str, units: int, outputs: int) -> Design:
    plain = Design((units, units))
    recommended = replace(plain, scaling="norm").tiled(Tiling(-3, 3, 12, ramp="continuous"))
    # The rival's second layer is as wide as it must be to have the recommended network's number of parameters.
    width = round((units * (units + 1) + recommended.features(1) * outputs) / (units + 1 + outputs))
    return {
        RIVAL: Design((units, width), scaling="norm"),
        "norm-fta": recommended,
        "fta-20": plain.tiled(Tiling(-20, 20, 20)),
        # The settings in the quick start of the package `fuzzy-tiling-activation`.
        "overflow": plain.tiled(Tiling(-4, 4, 8), activation="overflow"),
        "fta-4": plain.tiled(Tiling(-4, 4, 8, ramp="continuous")),
        "tanh-4": replace(plain, squash="soft-clip").tiled(Tiling(-4, 4, 8, ramp="continuous")),
        "tanh-1": replace(plain, squash="soft-clip").tiled(Tiling(-1, 1, 8, ramp="continuous")),
    }[network]
