import math

import numpy as np
import pytest
import torch
from small_data import patch, tiny

from fewpad.learning import FewShotModel, SoftKMeans

CLASSES = ("bona_fide", "print", "screen")


def head_and_episode(name):
    network = FewShotModel.from_config(tiny("prototypical", head__name=name), 3)
    labels = torch.tensor([0, 1, 2, 0, 2, 2, 1])
    support, queries = torch.rand(7, network.encoder.width), torch.rand(5, network.encoder.width)
    return network.head, support, labels, queries, network.head(support, torch.eye(3)[labels], queries)


def test_prototypes_agree_with_easyfsl():
    from easyfsl.methods import PrototypicalNetworks

    _, support, labels, queries, logits = head_and_episode("prototypical")
    oracle = PrototypicalNetworks()
    oracle.process_support_set(support, labels)
    assert torch.allclose(logits, oracle(queries), atol=1e-4)


def test_prototypes_agree_with_learn2learn():
    learn2learn = pytest.importorskip("learn2learn")
    _, support, labels, queries, logits = head_and_episode("prototypical")
    assert torch.allclose(-(logits**2), learn2learn.nn.PrototypicalClassifier(support, labels)(queries), atol=1e-4)


def test_relations_agree_with_easyfsl():
    from easyfsl.methods import RelationNetworks

    head, support, labels, queries, logits = head_and_episode("relation")
    module = torch.nn.Sequential(torch.nn.Flatten(), head.compare)
    oracle = RelationNetworks(feature_dimension=support.shape[1], relation_module=module)
    oracle.process_support_set(support[..., None, None], labels)
    assert torch.allclose(logits, oracle(queries[..., None, None]), atol=1e-5)
    assert logits.std() > 1e-3


def test_a_class_is_as_near_as_its_nearest_shot():
    _, support, labels, queries, logits = head_and_episode("nearest-neighbours")
    nearest = [[min((query - shot).norm() for shot in support[labels == c]) for c in range(3)] for query in queries]
    assert torch.allclose(-logits, torch.tensor(nearest), atol=1e-4)


def test_the_default_head_follows_the_level_of_the_shots_but_keeps_the_order():
    head, support, labels, queries, logits = head_and_episode("default")
    (uphill,) = torch.autograd.grad(head.prior(support.requires_grad_()).sum(), support)
    drop = (logits - head(support + 5 * uphill, torch.eye(3)[labels], queries))[:, 0]
    assert drop.min() > 0.001
    assert drop.max() - drop.min() < 1e-5


@pytest.mark.parametrize("name", ["fine-tune", "anil", "maml"])
def test_gradient_heads_learn_from_the_shots_and_forget_them(name):
    if name != "fine-tune":
        pytest.importorskip("learn2learn")
    network = FewShotModel.from_config(tiny(name, head__inner_steps=10, head__inner_rate=1e-3), 3)
    plain, striped = (network.embed([patch(label, seed)[None] for seed in range(4)]) for label in CLASSES[::2])
    queries, before = [plain[3], striped[3]], network.learned()
    right = network.log_odds({"bona_fide": plain[:3], "screen": striped[:3]}, queries)
    swapped = network.log_odds({"bona_fide": striped[:3], "screen": plain[:3]}, queries)
    assert right[0] - right[1] > swapped[0] - swapped[1]
    assert all(torch.equal(weight, before[key]) for key, weight in network.learned().items())
    alone = network.log_odds({"bona_fide": plain[:3], "screen": striped[:3]}, queries[:1])
    assert np.allclose(alone, right[:1], atol=1e-4)


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "swin_tiny_patch4_window7_224", "densenet121"])
def test_any_timm_model_is_pooled_by_average_and_maximum(name):
    network = FewShotModel.from_config(tiny("prototypical", backbone__name=name, view__side=64), 3)
    (row,) = network.embed([patch("screen", 0, (64, 64))[None]])[0]
    average, maximum = np.split(row, 2)
    assert len(average) == network.encoder.network.num_features
    assert (maximum >= average - 1e-6).all()
    assert (maximum > average).any()


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_soft_k_means_against_plain_loops(steps):
    shots = [[(0, 0), (1, 0)], [(4, 3)]]
    queries = [(0, 2), (1, 3), (3, 1), (5, 5), (2, 2)]
    centres = [np.mean(group, axis=0) for group in shots]
    for _ in range(steps):
        totals, weights = [np.sum(group, axis=0, dtype=float) for group in shots], [len(group) for group in shots]
        for query in queries:
            nearness = [math.exp(-math.dist(query, centre)) for centre in centres]
            for label in (0, 1):
                totals[label] += nearness[label] / sum(nearness) * np.array(query)
                weights[label] += nearness[label] / sum(nearness)
        centres = [total / weight for total, weight in zip(totals, weights, strict=True)]
    support, membership = torch.tensor(shots[0] + shots[1]).float(), torch.eye(2)[[0, 0, 1]]
    logits = SoftKMeans(steps)(support, membership, torch.tensor(queries).float())
    assert torch.allclose(-logits, torch.tensor([[math.dist(q, centre) for centre in centres] for q in queries]))


def test_a_transductive_head_gets_all_the_queries_at_once_and_no_registry():
    model = FewShotModel.from_config(tiny("soft-k-means"))
    rows = torch.rand(602, model.encoder.width, generator=torch.Generator().manual_seed(0))
    rows[300:] += 1
    first, second, *queries = rows[:, None].numpy()
    logits = model.head(rows[:2], torch.eye(2), rows[2:])
    odds = model.log_odds({"bona_fide": [first], "screen": [second]}, queries)
    assert odds == pytest.approx((logits[:, 0] - logits[:, 1]).numpy(), abs=1e-4)
    assert "transductive" in model.why_no_registry
