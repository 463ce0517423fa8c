"""The CTS model, and the counts and bonuses that come of a density."""

import itertools
import math
import runpy
from collections import Counter

import numpy as np
import pytest
from ale_py import Action
from scipy import stats

from particleq.deep import checkpoints
from particleq.deep.games.atari import Atari
from particleq.deep.hyperparameters import DeepSettings, PseudoCounts
from particleq.deep.learners.cts import CTS, Coding
from particleq.deep.learners.pseudo_counts import (
    PseudoCountBonus,
    prediction_gain,
    pseudo_count,
    quantise,
)
from particleq.experiments.freeway import counts as freeway
from particleq.sources import PROJECT


def image(*rows):
    return np.array(rows, np.uint8)


def coding(before, after):
    return Coding(math.log(before), math.log(after))


def random_images(count, shape, seed=0):
    """Mostly dark, so that contexts come up again."""
    chances = [0.65, *[0.05] * 7]
    return np.random.default_rng(seed).choice(8, (count, *shape), p=chances).astype(np.uint8)


def test_cts_by_hand():
    model = CTS((1, 2))
    # Every node gives 1/8, and then (1 + 1/8) / 2.
    assert model.learn(image([3, 5])) == pytest.approx(coding(1 / 64, (9 / 16) ** 2))
    # The left pixel is new: 1/16, then 3/8. The right one has a new neighbour, so its root's 9/16
    # mixes evenly with a new child's 1/8. The root's posterior is 9/11, which switching at the
    # rate 1/3 makes 20/33.
    after = 20 / 33 * 17 / 24 + 13 / 33 * 9 / 16
    assert model.learn(image([4, 5])) == pytest.approx(coding(1 / 16 * 11 / 32, 3 / 8 * after))


def test_cts_equals_the_plain_version(monkeypatch):
    monkeypatch.syspath_prepend(PROJECT / "benchmarks")
    plain, model = runpy.run_path(PROJECT / "benchmarks" / "cts.py")["PlainCTS"](), CTS((4, 5))
    for each in random_images(300, (4, 5)):
        assert model.learn(each) == pytest.approx(plain.learn(each), rel=1e-12)


def test_cts_is_a_distribution():
    model = CTS((2, 2))
    for each in random_images(50, (2, 2)):
        model.learn(each)
    everything = np.array(list(itertools.product(range(8), repeat=4)), np.uint8).reshape(-1, 2, 2)
    assert sum(math.exp(model.probe(each).before) for each in everything) == pytest.approx(1)


def test_a_probe_changes_nothing_and_recoding_is_the_next_probability():
    model = CTS((3, 3))
    for each in random_images(40, (3, 3)):
        state = checkpoints.encode(model.state_dict())
        probed = model.probe(each)
        assert checkpoints.encode(model.state_dict()) == state
        assert model.learn(each) == probed
        assert model.probe(each).before == pytest.approx(probed.after, rel=1e-12)


@pytest.mark.parametrize("bad", [image([0, 8]), image([0], [0]), np.array([[0, -1]])])
def test_cts_refuses_what_it_cannot_index(bad):
    with pytest.raises(ValueError, match="below 8"):
        CTS((1, 2)).learn(bad)


def test_the_empirical_density_gives_the_true_count():
    counts = Counter({0: 1, 1: 1, 2: 1})
    for symbol in np.random.default_rng(0).integers(3, size=200):
        count, total = counts[symbol], counts.total()
        empirical = coding(count / total, (count + 1) / (total + 1))
        assert pseudo_count(empirical) == pytest.approx(count)
        counts[symbol] += 1


def test_information_gain_is_below_prediction_gain_and_that_below_the_inverse_count():
    rng = np.random.default_rng(0)
    models, prior = rng.dirichlet(np.ones(6), size=30), np.full(30, 1 / 30)
    for symbol in rng.integers(6, size=100):
        likelihoods = models[:, symbol]
        posterior = prior * likelihoods / (prior @ likelihoods)
        mixture = coding(prior @ likelihoods, posterior @ likelihoods)
        gain, count = prediction_gain(mixture), pseudo_count(mixture)
        assert 0 < stats.entropy(posterior, prior) <= gain <= min(1 / count, count**-0.5)
        prior = posterior


def test_counts_where_probabilities_underflow_or_do_not_rise():
    assert pseudo_count(Coding(-5000, -5000 + math.log(1.25))) == pytest.approx(4)
    assert pseudo_count(Coding(-5000, -1000)) == 0
    assert pseudo_count(Coding(-3, -3.1)) == math.inf


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("inverse_sqrt", 2 / math.sqrt(1 / 8 + 0.01)),
        ("inverse", 2 / (1 / 8 + 0.01)),
        ("prediction_gain", 2 * math.log(4.5)),
    ],
)
def test_bonuses_by_hand(name, expected):
    """One new pixel goes from 1/8 to 9/16, so its count is the prior's 1/8."""
    frame = np.zeros(1, np.float32)
    bonus = PseudoCountBonus(frame, PseudoCounts(bonus=name, bonus_scale=2))
    assert bonus.observe(frame) == pytest.approx(expected)
    assert bonus.rule(Coding(-3, -3.1)) == 0


def test_quantising_screens_and_vectors():
    screen = np.zeros((84, 84), np.uint8)
    screen[:2, :6] = [[255, 255, 31, 31, 0, 0], [255, 255, 31, 31, 128, 128]]
    assert quantise(screen).shape == (42, 42)
    assert quantise(screen)[0, :4].tolist() == [7, 0, 2, 0]
    assert quantise(np.array([-50, -0.1, 0, 1, 50], np.float32)).tolist() == [[0, 3, 4, 7, 7]]


def test_freeway_has_one_crossing_for_each_point():
    game, scorer = Atari("freeway", DeepSettings()), Atari("freeway", DeepSettings())
    for each in (game, scorer):
        each.reset(seed=0)
    events = [sight.event for sight in itertools.islice(freeway.watch(game, Action.UP), 600)]
    points = [scorer.step(1)[1] for _ in range(601)]
    assert sum(points) >= 3
    assert [event == "crossing" for event in events] == [point == 1 for point in points[1:]]


def test_freeway_counts_an_event_only_once_it_happens():
    counts = freeway.measure(wait_frames=8000, up_frames=8000, probe_every=8000, seed=0)
    probed = counts[~counts["seen"]].groupby(["event", "frame"])["pseudo_count"].median()
    assert probed["crossing", 8000] < probed["start", 8000] / 100
    assert probed["crossing", 16000] > probed["crossing", 8000] * 100
    waiting = counts[counts["seen"] & (counts["frame"] <= 8000)]
    assert waiting["event"].tolist() == ["start"] * 2000
