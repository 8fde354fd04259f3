import numpy as np
import pytest
from conftest import fast_model

from fewpad.data import LabelledPhoto
from fewpad.decision import score_of
from fewpad.detector.parts import Prior, unit
from fewpad.detector.species import SpeciesIndex
from fewpad.learning.presets.priors import RIDGE, directed, discriminants, whitening
from fewpad.learning.presets.samples import AS_TAKEN, Sample
from fewpad.legacy.shrinkage_lda import Direction


def test_scores_do_not_saturate_into_ties():
    scores = [score_of(evidence) for evidence in (-1e4, -1e4 + 1, -50, 0, 50, 1e4, 1e4 + 1)]
    assert sorted(set(scores)) == scores
    assert 0 < scores[0] < scores[-1] < 1


def test_whitening_inverts_the_covariance_shrunk_by_half_and_the_discriminant_is_a_ridge_regression(monkeypatch):
    monkeypatch.setattr("fewpad.learning.presets.priors.DOMAIN_PENALTY", 0)
    rng = np.random.default_rng(0)
    mixing, step = rng.normal(size=(3, 3)), np.array([1.0, 2, 3])
    noise = rng.normal(size=(2, 50, 3)) @ mixing
    noise -= noise.mean(axis=1, keepdims=True)
    samples = [Sample(LabelledPhoto("a", "d", "bona_fide", ""), AS_TAKEN, {"f": row}, False) for row in noise[0]]
    samples += [Sample(LabelledPhoto("a", "d", "print", ""), AS_TAKEN, {"f": row - step}, False) for row in noise[1]]
    prior = whitening(samples, "f", ["print"])
    covariance = np.cov(noise.reshape(-1, 3).T, ddof=0)
    precision = np.linalg.inv((covariance + np.diag(np.diag(covariance))) / 2)
    point = rng.normal(size=3)
    origin = prior.whitened(np.zeros(3))
    assert np.sum((prior.whitened(point) - origin) ** 2) == pytest.approx(point @ precision @ point, rel=1e-2)
    rows = np.array([sample.features["f"] for sample in samples])
    scaled, targets = (rows - rows.mean(axis=0)) / rows.std(axis=0), np.repeat([1, -1], 50)
    ridge = np.linalg.solve(scaled.T @ scaled / 100 + RIDGE * np.eye(3), scaled.T @ targets / 100) / rows.std(axis=0)
    prior, gain = directed(prior, discriminants(samples, {"f": 1}, np.ones((100, 1), bool))["f"][0])
    assert gain * prior.whitened(point) @ unit(prior.step) == pytest.approx((point - prior.centre) @ ridge, rel=1e-2)


def test_optimism_is_what_shots_gain_over_new_photos():
    rng, size = np.random.default_rng(0), 300
    nothing = np.zeros((0, size))
    prior = Prior(np.zeros(size), np.ones(size), nothing, np.zeros(0), 4 * np.eye(size)[0], nothing)
    gains, corrections = [], []
    for _ in range(50):
        real, fake = rng.normal(size=(4, size)), rng.normal(size=(6, size)) - prior.step
        direction = Direction.adapted(prior, 12, list(real), list(fake))
        gains.append([real.mean(axis=0) @ direction.vector, -(fake.mean(axis=0) + prior.step) @ direction.vector])
        corrections.append([direction.bona_fide_optimism, direction.attack_optimism])
    assert np.mean(gains) > 2
    assert np.mean(corrections, axis=0) == pytest.approx(np.mean(gains, axis=0), abs=0.25)


def test_an_attack_is_named_after_the_shots_only_if_it_is_like_them():
    model, rng = fast_model(), np.random.default_rng(0)
    prior = model.texture_prior
    unwhiten = np.linalg.inv(prior.whitened(prior.centre + np.eye(len(prior.centre))))
    screen, foil = prior.species_steps[model.settings.species.index("screen")], rng.normal(size=len(prior.centre))

    def shot(step):
        return {"texture": (prior.centre + (step + rng.normal(0, 0.02, len(foil))) @ unwhiten).astype(np.float32)}

    index = SpeciesIndex(model, {"bona_fide": [shot(0), shot(0)], "foil": [shot(foil), shot(foil)]})
    paper = prior.species_steps[model.settings.species.index("print")]
    steps = (foil, screen, paper, unit(screen) + 1.05 * unit(paper))
    assert [index.likeliest([shot(step)]) for step in steps] == ["foil", "screen", "print", "screen"]
