"""The sixteen agents of section 5.1: eight sets of parts, each single and double."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from particleq.tabular import policies, priors, targets
from particleq.tabular.agent import Agent, Settings
from particleq.tabular.ensemble import Ensemble, Target, learner, members_of


def _single_and_double(
    name: str,
    settings: type[Settings],
    prior: Callable[..., Ensemble],
    policy: Callable[..., int],
    target: Target,
    **more: Any,
) -> Iterator[Agent]:
    for prefix, double in (("", False), ("double_", True)):
        create = partial(prior, double=double)
        parts = create, policy, learner(target), policies.means
        yield Agent(prefix + name, *parts, settings, particles=members_of, **more)


_VOTING = {"begin_episode": policies.draw_head, "own_values": policies.votes}
_MOST_PROBABLE = {"own_values": policies.chances_of_being_best}

# fmt: off
AGENTS = [
    *_single_and_double("ql_egreedy", priors.EpsilonSettings, priors.q_table,
                        policies.epsilon_greedy, targets.maximum_mean),
    *_single_and_double("ql_boltzmann", priors.BoltzmannSettings, priors.q_table,
                        policies.boltzmann, targets.maximum_mean, own_policy_explores=True),
    *_single_and_double("bql_boot", priors.BootstrapSettings, priors.bootstrapped_tables,
                        policies.bootstrapped, targets.own_maximum, **_VOTING),
    *_single_and_double("bql_weighted", priors.BootstrapSettings, priors.bootstrapped_tables,
                        policies.weighted, targets.own_maximum, **_MOST_PROBABLE),
    *_single_and_double("pql_w_w", priors.EnsembleSettings, priors.particles,
                        policies.weighted, targets.weighted, **_MOST_PROBABLE),
    *_single_and_double("pql_w_m", priors.EnsembleSettings, priors.particles,
                        policies.weighted, targets.maximum_mean, **_MOST_PROBABLE),
    *_single_and_double("pql_v_w", priors.VpiSettings, priors.particles,
                        policies.vpi, targets.weighted),
    *_single_and_double("pql_v_m", priors.VpiSettings, priors.particles,
                        policies.vpi, targets.maximum_mean),
]
# fmt: on
