"""What sets one agent's network apart from another's."""

from dataclasses import dataclass, replace

from fta import Tiling


@dataclass(frozen=True)
class Design:
    """Two hidden layers, and the weights of the loss's extra terms.

    An activation is "relu", "tanh", "elephant", "fta", "overflow" (FTA with a linear tile above its range) or "rbf".
    `tilings` has each hidden layer's tilings, and `input_bins` tiles the network's inputs. `squash` comes before a
    tiling: an elementwise function's name, "clip" to its bounds, or "soft-clip", which is high * tanh(z / high).
    `scaling` names one of the `SCALINGS`, for the second layer. `sigma` is the width of RBF or of Elephant.
    """

    hidden: tuple[int, int]
    activations: tuple[str, str] = ("relu", "relu")
    tilings: tuple[tuple[Tiling, ...], tuple[Tiling, ...]] = ((), ())
    squash: str = "linear"
    sigma: float = 2.0
    input_bins: Tiling | None = None
    penalty: float = 0.0
    l1: float = 0.0
    l2: float = 0.0
    scaling: str | None = None

    def features(self, layer: int) -> int:
        units = self.hidden[layer]
        tiles = sum(tiling.out_features(units) for tiling in self.tilings[layer])
        return tiles + units if self.activations[layer] == "overflow" else tiles or units

    def tiled(self, *tilings: Tiling, activation: str = "fta") -> "Design":
        """The same, with its last hidden layer tiled."""
        return replace(self, activations=(self.activations[0], activation), tilings=(self.tilings[0], tilings))
