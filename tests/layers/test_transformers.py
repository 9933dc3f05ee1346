"""New layers on a model that Hugging Face's transformers loads."""

import pytest
import torch
from torch import nn
from transformers import BertConfig, BertModel, BertPreTrainedModel

import fta
from fta_torch import AutoFTA, FTALinear

TILING = fta.Tiling(-3, 3, 8)
BOUND = (8 * 8) ** -0.5


class Scorer(BertPreTrainedModel):
    def __init__(self, config):
        super().__init__(config)
        self.bert, self.auto = BertModel(config), AutoFTA(4)
        self.first, self.second = FTALinear(8, 50, TILING), FTALinear(8, 50, TILING)
        self.post_init()


@pytest.fixture(autouse=True)
def _uninitialized_memory_is_nan():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    config = BertConfig(vocab_size=9, hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
    BertModel(config).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_new_head_gets_the_initial_values_of_a_dense_layer(pretrained, dtype):
    torch.manual_seed(0)
    model = Scorer.from_pretrained(pretrained, dtype=dtype)
    for values in *model.first.parameters(), *model.second.parameters():
        assert values.abs().max() <= BOUND
        assert values.std().item() == pytest.approx(BOUND / 3**0.5, rel=0.25)
    assert not torch.equal(model.first.weight, model.second.weight)
    assert model.auto.running_state.tolist() == [0, 0]
    torch.manual_seed(0)
    assert torch.equal(Scorer.from_pretrained(pretrained, dtype=dtype).second.weight, model.second.weight)


def test_a_saved_head_is_kept(pretrained, tmp_path):
    model = Scorer.from_pretrained(pretrained)
    model.auto.train()(torch.full((2, 8), 5.0))
    saved = {name: value for name, value in model.state_dict().items() if name != "second.bias"}
    model.save_pretrained(tmp_path, state_dict=dict(saved))
    loaded = Scorer.from_pretrained(tmp_path).state_dict()
    assert [name for name, value in saved.items() if not torch.equal(value, loaded[name])] == []
    assert loaded["auto.running_state"].tolist() == [1, 25]
    assert loaded["second.bias"].abs().max() <= BOUND


def test_the_models_own_initial_values_are_kept(pretrained):
    class StartsAtZero(Scorer):
        def _init_weights(self, module):
            super()._init_weights(module)
            if isinstance(module, FTALinear):
                nn.init.zeros_(module.weight)

    for model in StartsAtZero.from_pretrained(pretrained), StartsAtZero(BertConfig.from_pretrained(pretrained)):
        assert not model.first.weight.any()
        assert 0 < model.first.bias.abs().max() <= BOUND
