import numpy as np
import pytest
import torch
import torch.nn.functional as F

from models.nn import matmul
from models.nn.matmul import Linear, linear, pack_linears, padded_rows
from models.progress import untracked
from rumorwatch.bench.workload import made_up_threads
from tests.builders import predictor_of

needs_onednn = pytest.mark.skipif(
    not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN"
)


@needs_onednn
@pytest.mark.parametrize("shape", [(1,), (8,), (33,), (1000,), (3, 7)])
def test_packed_weights_give_the_same_products(monkeypatch, shape):
    monkeypatch.setattr(matmul, "can_use_onednn", lambda: True)
    torch.manual_seed(0)
    layer, rows = Linear(128, 300).requires_grad_(False), torch.randn(*shape, 128)
    expected = layer(rows)
    pack_linears(layer)
    assert layer.weight.is_mkldnn
    torch.testing.assert_close(layer(rows), expected)
    torch.testing.assert_close(linear(rows, layer.weight, layer.bias, gelu=True), F.gelu(expected))


def test_a_torch_without_the_private_operators_multiplies_plainly(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    layer, rows = Linear(128, 300).requires_grad_(False), torch.randn(5, 128)
    pack_linears(layer)
    torch.testing.assert_close(layer(rows), rows @ layer.weight.T + layer.bias)


def test_rows_are_filled_up_to_few_sizes_with_little_waste():
    sizes = {n_rows: len(padded_rows(torch.zeros(n_rows))) for n_rows in range(1, 1025)}
    assert sorted(set(sizes.values())) == [16, 32, 64, *range(128, 1025, 128)]
    assert all(0 <= size - n_rows < 128 for n_rows, size in sizes.items())


@needs_onednn
def test_scores_do_not_depend_on_the_library(monkeypatch):
    def curves(uses_onednn):
        monkeypatch.setattr(matmul, "can_use_onednn", lambda: uses_onednn)
        predictor = predictor_of()
        assert predictor.models.veracity.encoder.layers[0].linear1.weight.is_mkldnn == uses_onednn
        states = predictor.score_all(made_up_threads(300), untracked)
        return [point.probabilities for state in states for point in state.curve()]

    np.testing.assert_allclose(curves(True), curves(False), atol=1e-5, rtol=0)
