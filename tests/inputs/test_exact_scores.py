import pytest

from particleq import FiniteMDP
from particleq.domains import episodes, solvers
from particleq.domains.maze import Maze

ROOM = Maze(("S" + "." * 11, *["..#........."] * 9, "F" + "." * 10 + "G")).model(0.1, [1, 3])
RING = FiniteMDP.from_rules({0: 1}, 1, lambda s, _: [(1, (s + 1) % 211, s == 7)])
LEAKY = FiniteMDP.from_rules({0: 1}, 1, lambda s, _: [(0.999, (s + 1) % 2, s), (0.001, None, 0)])
FADING = FiniteMDP.from_rules({0: 1}, 1, lambda *_: [(0.999, 0, 1), (0.001, None, 0)])


@pytest.mark.parametrize("mdp", [ROOM, RING, LEAKY, FADING])
@pytest.mark.parametrize("length", [700, 3000])
def test_the_shortcuts_of_large_domains_agree_with_every_step(mdp, length, monkeypatch):
    def scores():
        policy = solvers.uniform(mdp)
        return [
            solvers.expected_score(mdp, policy, length),
            solvers.expected_total_reward(mdp, policy, length, 3000),
        ]

    stepped = scores()
    monkeypatch.setattr(episodes, "_FIRST_STEPS", 20)
    monkeypatch.setattr(episodes, "_FIRST_WORK", 0)
    assert scores() == pytest.approx(stepped, rel=1e-7)


def test_a_walk_far_longer_than_could_be_followed():
    # A fair walk between two goals that pay 0 and 1 earns its starting position.
    def walk(state, action):
        to = state + 2 * action - 1
        return [(1, to if 0 < to < 400 else None, to == 400)]

    mdp = FiniteMDP.from_rules({100: 1}, 2, walk)
    assert solvers.expected_score(mdp, solvers.uniform(mdp), 10**6) == pytest.approx(0.25)
