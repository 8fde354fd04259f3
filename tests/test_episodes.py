"""The sampler's options for other domains, unequal shots and wrong labels."""

from collections import Counter

import numpy as np
import pytest
from small_data import listed

import fewpad
from fewpad.data import EpisodeSampler


def cameras(names="abcd", subjects=20, each=2):
    return [p for n in names for p in listed(n, {"bona_fide": range(subjects), "screen": range(subjects)}, each)]


def givers(photos, places):
    return Counter(photos[place].country for place in places)


def assert_apart(photos, episode):
    shots, queries = (
        {(photos[p].country, photos[p].subject) for places in side.values() for p in places}
        for side in (episode.support, episode.queries)
    )
    assert not shots & queries
    assert {country for country, _ in queries} == {episode.country}
    assert len(set(episode)) == len(list(episode))


@pytest.mark.parametrize(("names", "split"), [("abcd", [2, 2]), ("ab", [4])])
def test_cross_domain_shots_come_evenly_from_other_domains(names, split):
    photos = cameras(names)
    for episode in EpisodeSampler(photos, queries=5, cross_domain=1, length=30):
        assert_apart(photos, episode)
        real, fake = (givers(photos, places) for places in episode.support.values())
        assert real == fake
        assert list(real.values()) == split
        assert episode.country not in real


def test_shares_of_ordinary_mixed_and_cross_domain_episodes():
    photos, from_home = cameras(), Counter()
    for episode in EpisodeSampler(photos, queries=5, cross_domain=0.5, mixed=0.2, length=600):
        assert_apart(photos, episode)
        from_home[tuple(givers(photos, places)[episode.country] for places in episode.support.values())] += 1 / 600
    assert from_home == pytest.approx({(0, 0): 0.5, (2, 2): 0.2, (4, 4): 0.3}, abs=0.06)


def test_only_domains_of_one_family_that_share_a_species_are_combined():
    photos = cameras("abc") + listed("d", {"bona_fide": range(20), "print": range(20)})
    families = {"a": "phones", "b": "phones", "c": "cards", "d": "phones"}
    episodes = EpisodeSampler(photos, queries=5, cross_domain=1, families=families, length=40)
    pairs = {(e.country, photos[p].country) for e in episodes for places in e.support.values() for p in places}
    assert pairs == {("a", "b"), ("b", "a"), ("c", "c"), ("d", "d")}


def test_attack_shots_are_drawn_independently():
    episodes = EpisodeSampler(cameras(), shots=(1, 8), attack_shots=(0, 2, 99), queries=5, length=80)
    assert {tuple(map(len, e.support.values())) for e in episodes} == {(1, 0), (1, 2), (8, 0), (8, 2)}


@pytest.mark.parametrize("options", [{}, {"cross_domain": 0.5, "mixed": 0.5}, {"bona_fide_only": 1}, {"queries": None}])
def test_a_wrong_label_is_one_extra_shot_in_either_direction(options):
    photos, wrong = cameras(each=1), Counter()
    for episode in EpisodeSampler(photos, **{"queries": 5} | options, wrong_labels=0.6, length=400):
        assert_apart(photos, episode)
        filed = Counter((label, photos[p].label) for label, places in episode.support.items() for p in places)
        assert filed.pop(("bona_fide", "bona_fide")) == 4
        assert filed.pop(("screen", "screen"), 0) == (0 if "bona_fide_only" in options else 4)
        assert filed.total() <= 1
        wrong += filed
    assert np.array([wrong["screen", "bona_fide"], wrong["bona_fide", "screen"]]) == pytest.approx(120, abs=30)


def test_a_sampler_on_other_photos_keeps_every_setting():
    settings = {"shots": (1, 4), "attack_shots": (2, 3), "queries": 3, "ways": 2, "length": 50, "seed": 5}
    settings |= {"bona_fide_only": 0.2, "cross_domain": 0.3, "mixed": 0.3, "wrong_labels": 0.4, "families": {"x": "y"}}
    other = cameras("wxyz", subjects=15)
    assert list(EpisodeSampler(cameras(), **settings).on(other)) == list(EpisodeSampler(other, **settings))


@pytest.mark.parametrize(
    "options", [{"cross_domain": 0.7, "mixed": 0.7}, {"wrong_labels": 2}, {"attack_shots": -1}, {"attack_shots": ()}]
)
def test_impossible_options_are_refused(options):
    with pytest.raises(fewpad.DataError, match=r"share|0 or more shots"):
        EpisodeSampler(cameras(), queries=5, **options)
