"""Logistic regression in PyTorch, where a weight of 19 balances a class that has 5% of the examples.

At a fixed, large α a sliding step counts that weight as less, and the probabilities are too low. A decaying α counts
it in full.
"""

import torch

import fta

SEPARATION = torch.tensor([2.0, -1.0, 0.0])  # Between the classes' means. It is also the true weight vector.


def draw(count, share):
    y = (torch.rand(count) < share).float()
    x = torch.randn(count, 3) + (y[:, None] - 0.5) * SEPARATION
    x[:, -1] = 1  # The bias.
    return x, y


def main(steps=3000, seed=0):
    torch.manual_seed(seed)
    w = torch.zeros(2, 3)  # One learner for each schedule.
    for t, (x, y) in enumerate(zip(*draw(steps, 0.05), strict=True)):
        alpha = [1.0, fta.decayed_alpha(1.0, t, 10)]
        w = fta.sgd_update(w, x, y, alpha=alpha, importance=torch.where(y > 0, 19.0, 1.0), loss="logistic")

    x, _ = draw(5000, 0.5)
    learned, true = torch.sigmoid(fta.predict(w, x[:, None])), torch.sigmoid(x @ SEPARATION)
    fixed, decaying = (learned - true[:, None]).abs().mean(0).tolist()
    print(f"Mean error of the probabilities on balanced data: {fixed:.3f} at a fixed α, {decaying:.3f} as it decays.")
    return fixed, decaying


if __name__ == "__main__":
    main()
