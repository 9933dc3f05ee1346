"""From the heads' four opinions to one prediction, and how that last part learns.

`totals` is a record of `state.TOTALS`. A regressor's one score is a standard score of the target. A classifier's scores
aim at 1 for the class and 0 for the others.
"""

import math
from typing import Any

import numpy as np

from fta_streaming._auto.state import CLUES, CORRECTION_PRIOR, RESIDUAL_RATES
from fta_streaming._inputs import Floats
from fta_streaming._moments import ORDINARY

LOSS_MEMORY, DECISIVENESS, LEAST_LOSS = 200.0, 0.15, 1e-18
HEAVIEST = 10.0  # In sums over examples, one with more importance than this would drown the rest for too long.
SHARPNESS_RATE, SHARPEST, BIAS_RATE = 0.02, 30.0, 0.005
CLUE_LIMIT, CORRECTION_FADE, LARGEST_MISS = 3.0, 1e-4, 10.0
_PRIOR = CORRECTION_PRIOR * np.eye(CLUES)


def favour(losses: Floats, totals: Any) -> Floats:
    """Shares of 1, each of which falls exponentially with its excess recent loss."""
    excess = losses / least - 1 if (least := losses.min()) else np.zeros(len(losses))
    shares: Floats = np.exp(-DECISIVENESS * min(totals["experience"], LOSS_MEMORY) * excess)
    shares /= shares.sum()
    return shares


def recent(mean: Any, loss: Any, totals: Any, importance: float) -> Any:
    """A recent loss, after one more. The first, poor predictions are soon forgotten."""
    rate = max(1 / LOSS_MEMORY, 3 / (totals["experience"] + 4))
    return mean * (1 - rate * min(importance, 1.0)) + rate * min(importance, HEAVIEST) * loss + LEAST_LOSS


def probabilities(scores: Floats, biases: Floats, totals: Any) -> Floats:
    logits = totals["sharpness"] * scores + biases
    powers: Floats = np.exp(logits - logits.max(initial=-math.inf))
    powers /= powers.sum()
    return powers


def calibrated(scores: Floats, biases: Floats, totals: Any, misses: Floats, importance: float) -> tuple[float, Floats]:
    """The softmax's sharpness and biases, one step down the log loss. `misses` are the label less the probabilities."""
    change = min(max(SHARPNESS_RATE * importance * totals["sharpness"] * (misses @ scores), -0.5), 0.5)
    sharpness = min(max(totals["sharpness"] * math.exp(change), 1.0), SHARPEST)
    return sharpness, biases + BIAS_RATE * min(importance, HEAVIEST) * misses


def clue_limit(totals: Any) -> float:
    return CLUE_LIMIT * math.sqrt(totals["correction_losses"][0])


def level(totals: Any, score: float) -> float:
    """How far a score is from the recent targets' mean, up to an ordinary extreme."""
    own = totals["target"]
    distance, limit = own["centre"] - own["mean"] + own["scale"] * score, ORDINARY * own["deviation"]
    return float(min(max(distance, -limit), limit) / own["scale"]) if own["scale"] else 0.0


def clues(opinions: Floats, score: float, totals: Any) -> Floats:
    """What may foretell a regressor's residual: how the opinions differ, the last residuals, and the score's level."""
    limit = clue_limit(totals)
    return np.concatenate([(opinions - score).clip(-limit, limit), totals["residuals"], [level(totals, score)]])


def corrected(score: float, clues: Floats, totals: Any) -> float:
    """The correction counts as far as it has lately helped."""
    return float(score + favour(totals["correction_losses"], totals)[1] * (totals["correction"] @ clues))


def learn_correction(totals: Any, clues: Floats, residual: float, importance: float) -> None:
    """Recursive least squares, from the clues to the residual. Its certainty fades, so that it can follow change."""
    miss, losses = residual - totals["correction"] @ clues, totals["correction_losses"]
    # The noise is that of earlier examples, or large residuals would count for less than small ones.
    if noise := max(losses[1], (miss / LARGEST_MISS) ** 2):
        covariance = totals["covariance"] + CORRECTION_FADE * min(importance, 1.0) * (_PRIOR - totals["covariance"])
        pull = covariance @ clues
        gain = pull / (noise / min(importance, HEAVIEST) + abs(clues @ pull))
        totals["correction"] += gain * miss
        totals["covariance"] = covariance - np.outer(gain, pull)
    totals["correction_losses"] = recent(losses, np.square([residual, miss]), totals, importance)
    limit = clue_limit(totals)
    totals["residuals"] += RESIDUAL_RATES * (min(max(residual, -limit), limit) - totals["residuals"])
