"""In training loops that others wrote, `Sliding` takes the steps of the plain loop."""

import os
import sys
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from fta_torch import Sliding

X = torch.randn(16, 3, generator=torch.Generator().manual_seed(0))
PARTS, STEPS, RATE = 4, 3, 1000.0


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.line = nn.Linear(3, 1)

    def forward(self, x):
        return {"loss": (self.line(x) - x[:, :1] ** 2).square().mean()}


def assert_plain_steps(model):
    plain = Model()
    optimizer = Sliding(plain.parameters(), RATE)
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = plain(X)["loss"]
        loss.backward()
        optimizer.step(loss=loss)
    assert_close(model.line.state_dict(), plain.line.state_dict())


@pytest.mark.filterwarnings("ignore")
def test_lightning():
    import lightning

    class Module(Model, lightning.LightningModule):
        def training_step(self, x):
            if x.isnan().any():
                return None
            loss = self(x)["loss"]
            if self.records:
                self.optimizers().record(loss / self.trainer.accumulate_grad_batches)
            return loss

        def configure_optimizers(self):
            return Sliding(self.parameters(), RATE)

    def fit(parts, records, skipped=()):
        module = Module()
        module.records = records
        quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
        trainer = lightning.Trainer(accelerator="cpu", max_epochs=STEPS, accumulate_grad_batches=parts, **quiet)
        trainer.fit(module, torch.utils.data.DataLoader(torch.cat([*skipped, X, *skipped]), len(X) // parts))
        return module

    assert_plain_steps(fit(1, records=False))
    assert_plain_steps(fit(1, records=False, skipped=[X * torch.nan]))
    assert_plain_steps(fit(PARTS, records=True))
    with pytest.raises(ValueError, match=r"self\.optimizers\(\)\.record\(loss / k\)"):
        fit(PARTS, records=False)


def test_accelerate():
    from accelerate import Accelerator

    accelerator, model = Accelerator(cpu=True, gradient_accumulation_steps=PARTS), Model()
    sliding = Sliding(model.parameters(), RATE)
    model, optimizer = accelerator.prepare(model, sliding)
    for x in X.chunk(PARTS) * STEPS:
        with accelerator.accumulate(model):
            loss = model(x)["loss"]
            accelerator.backward(loss)
            sliding.record(loss / PARTS)
            optimizer.step()
            optimizer.zero_grad()
    assert_plain_steps(model)


def test_hugging_faces_trainer(tmp_path):
    from transformers import Trainer, TrainingArguments

    model = Model()
    optimizer = Sliding(model.parameters(), RATE)

    class Recording(Trainer):
        def training_step(self, *arguments, **options):
            loss = super().training_step(*arguments, **options)
            optimizer.record(loss)
            return loss

    arguments = TrainingArguments(
        tmp_path,
        use_cpu=True,
        max_steps=STEPS,
        per_device_train_batch_size=len(X) // PARTS,
        gradient_accumulation_steps=PARTS,
        lr_scheduler_type="constant",
        max_grad_norm=0,
        disable_tqdm=True,
    )
    Recording(model, arguments, train_dataset=[{"x": x} for x in X], optimizers=(optimizer, None)).train()
    assert_plain_steps(model)


def test_stable_baselines():
    from stable_baselines3 import PPO

    losses = []

    class RecordLosses(torch.overrides.TorchFunctionMode):  # As in the guide.
        def __torch_function__(self, function, types, arguments=(), options=None):
            if function is torch.Tensor.backward:
                agent.policy.optimizer.record(arguments[0])
                losses.append(arguments[0].item())
            return function(*arguments, **options or {})

    settings = {"n_steps": 32, "batch_size": 16, "n_epochs": 2, "max_grad_norm": torch.inf, "seed": 0}
    policy = {"optimizer_class": Sliding, "optimizer_kwargs": {"eps": 1e-5, "max_grad_norm": 0.5}}
    agent = PPO("MlpPolicy", "CartPole-v1", policy_kwargs=policy, **settings)
    with pytest.raises(ValueError, match=r"optimizer\.record\(loss\)"):
        agent.learn(32)
    used, step = [], agent.policy.optimizer.step
    agent.policy.optimizer.step = lambda: used.append(step().item())
    with RecordLosses():
        agent.learn(64)
    assert len(used) == 8
    assert used == losses


@pytest.mark.skipif(not hasattr(os, "fork"), reason="The second process is a fork.")
def test_two_processes(python, tmp_path):
    source = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    printed = python(source, Path(__file__).with_name("two_processes.py"), tmp_path, GLOO_SOCKET_IFNAME=loopback)
    assert [line for line in printed.splitlines() if line.endswith("False")] == []
    assert printed.count("True\n") == 2 * 9
