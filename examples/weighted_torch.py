"""Logistic regression in PyTorch on a stream where the rare class has 50 times the importance."""

import torch

import fta


def main(steps=1500, seed=0):
    torch.manual_seed(seed)
    direction = torch.tensor([2.0, -1.0, 0.5, 0.0])

    def draw(count, share):
        y = torch.where(torch.rand(count) < share, 1.0, -1.0)
        return torch.randn(count, 4) + y[:, None] * direction / 2, y

    x, y = draw(steps, 1 / 51)
    test_x, test_y = draw(5000, 0.5)
    losses = {}
    for rule in (fta.step_rules.plain, fta.step_rules.sliding):
        w = torch.zeros(4)
        for features, label in zip(x, y, strict=True):
            importance = torch.where(label > 0, 50.0, 1.0)
            w = fta.sgd_update(w, features, label, alpha=0.3, importance=importance, rule=rule, loss="logistic")
        losses[repr(rule)] = float(torch.nn.functional.softplus(-test_y * (test_x @ w)).mean())
        print(f"{rule!r} steps: log loss {losses[repr(rule)]:.3f} on balanced data")
    return losses


if __name__ == "__main__":
    main()
