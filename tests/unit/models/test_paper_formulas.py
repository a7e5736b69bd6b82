"""The paper's equations, against cases worked out by hand or by the plainest loops."""

import math

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from models.conversation.structure import locate
from models.conversation.thread import build_threads
from models.khoo.config import preset
from models.khoo.network import Shapes
from models.khoo.plan import AttentionStack, Relation, relations
from models.khoo.serving import vote
from models.khoo.words import Texts, tokenize
from models.nn.attention import AttentionLayer, Block, sinusoids, within_sequences
from tests.builders import post
from tests.labelled import untrained

CPU = torch.device("cpu")
# 0 ─ 1 ─ 3, 0 ─ 2, and 4 with its parent missing.
PARENTS = [-1, 0, 0, 1, -1]


@pytest.fixture(autouse=True)
def without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def shapes_of(parents, time_bins=None):
    bins = time_bins or [0] * len(parents)
    return Shapes(np.array(parents), np.array(bins), np.array([len(parents)]))


def test_the_five_relations():
    letters = {relation: relation.name[0] for relation in Relation}
    [table] = relations(torch.tensor([PARENTS])).tolist()
    assert ["".join(letters[r] for r in row) for row in table] == [
        "SCCBB",
        "PSBCB",
        "PASBB",
        "APASB",
        "AAAAS",
    ]


def test_structure_aware_attention_by_hand():
    layer = AttentionLayer(1, 1, len(Relation), 0, nn.ReLU())
    layer.relation_keys.zero_()[Relation.CHILD] = math.log(3) - 1
    layer.relation_values.zero_()[Relation.CHILD] = 4
    rows = torch.tensor([[0, 1]])
    block = Block(rows, rows, rows >= 0, relations(torch.tensor([[-1, 0]])))
    # Queries 1 and 0, keys 0 and 1, values 10 and 20.
    keys_values = torch.tensor([[0.0, 10], [1, 20]])
    mixed, weights = layer.attend(torch.tensor([[1.0], [0]]), keys_values, block)
    # The source's scores are 0 and 1 + (ln 3 - 1), so its weights are 1/4 and 3/4.
    assert weights.flatten().tolist() == pytest.approx([0.25, 0.75, 0.5, 0.5])
    assert mixed.flatten().tolist() == pytest.approx([0.25 * 10 + 0.75 * (20 + 4), 15])


def test_equations_6_and_7_pair_by_pair():
    layer, n = AttentionLayer(6, 2, len(Relation), 0, nn.ReLU()), len(PARENTS)
    queries, keys, values = torch.randn(3, n, 6)
    rows, table = torch.arange(n)[None], relations(torch.tensor([PARENTS]))
    mixed, _ = layer.attend(
        queries, torch.cat([keys, values], 1), Block(rows, rows, rows >= 0, table)
    )
    for i in range(n):
        for head in (slice(0, 3), slice(3, 6)):
            a_k, a_v = layer.relation_keys[table[0, i]], layer.relation_values[table[0, i]]
            e = [math.exp(queries[i, head] @ (keys[j, head] + a_k[j]) / 3**0.5) for j in range(n)]
            z = sum(e[j] / sum(e) * (values[j, head] + a_v[j]) for j in range(n))
            torch.testing.assert_close(mixed[0, i, head], z)


def test_without_relations_the_layer_is_torchs_transformer_layer():
    ours = AttentionLayer(8, 2, 0, 0, nn.ReLU())
    stock = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, norm_first=True)
    for part in ("weight", "bias"):
        joined = torch.cat([getattr(ours.query, part), getattr(ours.key_value, part)])
        getattr(stock.self_attn, f"in_proj_{part}").copy_(joined)
    stock.self_attn.out_proj = ours.output[0]
    stock.linear1, stock.linear2 = ours.feed_forward[1], ours.feed_forward[3]
    lengths = [3, 1, 17, 4, 15]
    rows = torch.randn(sum(lengths), 8)
    expected = torch.cat([stock(sequence) for sequence in rows.split(lengths)])
    torch.testing.assert_close(ours(rows, within_sequences(np.array(lengths), CPU)).rows, expected)


def test_attention_pooling_by_hand():
    stack = AttentionStack(untrained("plan", width=2).network.sizes, 0, 0)
    stack.norm = nn.Identity()
    stack.gamma.weight.copy_(torch.tensor([[math.log(3), 0]]))
    rows = torch.tensor([[1.0, 4], [0, 8], [5, 5]])
    layout = within_sequences(np.array([2, 1]), CPU)
    pooled, shares, _ = stack(rows, layout, torch.tensor([0, 0, 1]))
    assert shares.tolist() == pytest.approx([0.75, 0.25, 1])
    assert pooled.flatten().tolist() == pytest.approx([0.75, 5, 5, 5])


def test_no_tensor_has_a_vector_for_every_pair_of_posts():
    sizes = []

    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    network = untrained("sta-plan", width=32).network
    with Watching():
        network(torch.randn(200, 32), shapes_of([-1] + [0] * 199))
    assert max(sizes) == network.sizes.n_heads * 200 * 200


def test_the_time_delay_embedding():
    expected = [math.sin(7), math.cos(7), math.sin(7 / 100), math.cos(7 / 100)]
    assert sinusoids(100, 4)[7].tolist() == pytest.approx(expected)


def test_delays_fall_into_100_bins_of_ten_minutes():
    minutes = [-5, 9.99, 10, 989, 990, 10**6]
    replies = [post(f"r{minute}", "s", minute=minute) for minute in minutes]
    [thread] = build_threads([post("s"), *replies])
    assert locate(thread, range(1, 7))[1].tolist() == [0, 0, 1, 98, 99, 99]


@pytest.mark.parametrize("time_delay", [False, True])
@pytest.mark.parametrize("arch", ["plan", "sta-plan", "sta-hitplan"])
def test_each_variant_sees_structure_and_time_only_if_it_should(arch, time_delay):
    network, posts = untrained(arch, time_delay=time_delay).network, torch.randn(5, 8)

    def moves(shapes):
        return not network(posts, shapes).logits.allclose(network(posts, shapes_of(PARENTS)).logits)

    assert moves(shapes_of([-1, 0, 1, 2, 3])) == arch.startswith("sta")
    assert moves(shapes_of(PARENTS, [0, 1, 5, 5, 99])) == time_delay


def test_max_pooling_and_the_weight_that_it_gives_each_word():
    network = untrained("plan").network
    network.projection = nn.Identity()
    network.words.weight[1:3] = torch.tensor([[1.0, 1, 1, 1, 0, 0], [0, 0, 0, 0, 2, 2]])
    vectors, weights = network.read(Texts(np.array([1, 2, 2]), np.array([2, 1])))
    assert vectors.tolist() == [[1, 1, 1, 1, 2, 2], [0, 0, 0, 0, 2, 2]]
    assert weights.tolist() == pytest.approx([4 / 6, 2 / 6, 1])


def test_relevance_is_the_attention_of_the_most_important_post():
    network, posts = untrained("sta-plan").network, torch.randn(5, 8)
    seen = []
    for layer in network.posts.layers:
        layer.register_forward_hook(lambda _, __, attended: seen.append(attended.weights[0][0]))
    _, attention, relevance = network(posts, shapes_of(PARENTS))
    expected = [weights[:, attention.argmax()].mean(0) for weights in seen]
    torch.testing.assert_close(relevance, torch.stack(expected, 1))


def test_layers_vote_for_the_top_three_replies():
    by_layer = [
        [0.9, 0.0, 0.1, 0.0, 0.0],
        [0.0, 0.3, 0.4, 0.3, 0.0],
        [0.0, 0.0, 0.0, 0.1, 0.9],
        [0.0, 0.2, 0.4, 0.3, 0.1],
    ]
    # Post 2 has three votes and post 4 one. Post 3 drew more attention than post 1.
    assert vote(np.array(by_layer).T) == [2, 4, 3]
    assert vote(np.ones((1, 4))) == []


def test_tf_idf_by_hand():
    network = untrained("bu-rvnn").network
    network.idf[1:3] = torch.tensor([1.5, 4])
    vectors, _ = network.read(Texts(np.array([1, 2, 1]), np.array([3])))
    torch.testing.assert_close(vectors[0], torch.tensor([0.6, 0.8]) @ network.words.weight[1:3])


def test_the_tree_baselines_node_by_node():
    x = torch.randn(5, 8)
    up, down = untrained("bu-rvnn").network, untrained("td-rvnn").network
    replies = up.cell(x[1], up.cell(x[3])) + up.cell(x[2]) + up.cell(x[4])
    torch.testing.assert_close(up(x, shapes_of(PARENTS)).logits[0], up.head(up.cell(x[0], replies)))
    root = down.cell(x[0])
    leaves = [down.cell(x[3], down.cell(x[1], root)), down.cell(x[2], root), down.cell(x[4], root)]
    expected = down.head(torch.stack(leaves).amax(0))
    torch.testing.assert_close(down(x, shapes_of(PARENTS)).logits[0], expected)


def test_the_paper_preset_has_the_papers_sizes_and_warm_up():
    sizes, schedule = preset("paper", "sta-hitplan", True, None)
    assert (sizes.width, sizes.n_layers, sizes.n_token_layers, sizes.dropout) == (300, 12, 2, 0.3)
    assert (schedule.batch_size, preset("paper", "plan", False, None)[1].batch_size) == (16, 32)
    peak = 0.01 / math.sqrt(6000)
    rates = [schedule.learning_rate * schedule.rate_factor(s, 10**6) for s in (600, 6000, 24_000)]
    assert rates == pytest.approx([peak / 10, peak, peak / 2])


def test_words_are_cut_as_glove_has_them():
    text = "@CNN It DOESN\u2019T add up?!! #fake https://t.co/x"
    tokens = tokenize(text, 35)
    assert " ".join(token.word for token in tokens) == "cnn it does n't add up ? ! fake url"
    assert [text[start:end] for _, start, end in tokens[-3:]] == ["!!", "fake", "https://t.co/x"]


def test_rounding_does_not_choose_between_replies_that_are_alike():
    relevance = np.array([[0.2], [0.2], [0.2000002], [0.1999999], [0.2000004]], np.float32)
    assert vote(relevance) == [1, 2, 3]
