"""Which value a setting of a user's agent gets."""

from dataclasses import replace

import pytest

import particleq
from particleq.catalog import Catalog
from particleq.config import load_config
from particleq.deep.agent import DeepAgent
from particleq.deep.hyperparameters import EpsilonGreedy
from particleq.tabular.registry import AGENTS


class Mine(particleq.Settings):
    epsilon: float = 0.1
    size: int = 3


AGENT = replace(AGENTS["ql_egreedy"], name="mine", settings=Mine)


@pytest.mark.parametrize(
    ("config", "epsilon"),
    [
        ({}, 0.1),
        ({"settings": {"Epsilon": 1}}, 1),
        ({"domain_settings": {"chain": {"epsilon": 0.3}}}, 0.3),
        ({"domain_settings": {"taxi": {"epsilon": 0.3}}}, 0.1),
        ({"protocol_settings": {"text": {"domains": {"chain": {"epsilon": 0.4}}}}}, 0.4),
        ({"algorithm_settings": {"ql_egreedy": {"epsilon": 0.3}}}, 0.1),
    ],
)
def test_an_own_default_yields_only_to_what_the_user_gave(config, epsilon):
    assert particleq.experiment("chain", AGENT, config=config).settings.epsilon == epsilon


def test_a_setting_that_the_domain_has_too_is_refused():
    with pytest.raises(particleq.UserError, match="both have a setting called size"):
        particleq.experiment("deep_sea", AGENT)


def test_a_deep_agents_own_defaults_are_kept_too():
    class Deep(EpsilonGreedy):
        gamma: float = 0.5
        epsilon: float = 0.1

    def general(**config):
        known = Catalog(load_config(config))
        known.deep_agents["mine"] = DeepAgent("mine", Deep)
        return known.deep_values("mine")[0]

    assert general().keys().isdisjoint({"gamma", "epsilon"})
    assert general(settings={"gamma": 0.9})["gamma"] == 0.9
