"""The built-in deep agents."""

from functools import partial

from particleq.deep import hyperparameters as groups
from particleq.deep.agent import DeepAgent

_ensemble = partial(
    DeepAgent,
    network="learners.network:ensemble",
    offline_policy="policies:majority_vote",
    target="targets:double",
)
_particles = partial(_ensemble, loss="losses:sorted_huber")
_weighted = partial(
    _particles, policy="policies:sampled_particle", offline_policy="policies:most_probably_best"
)
_vpi = partial(
    _particles, policy="policies:mean_plus_information", offline_policy="policies:best_mean"
)
_chen = partial(
    _ensemble,
    atari_defaults={
        "heads": 10,
        "optimizer": "adam",
        "learning_rate": 1e-4,
        "optimizer_epsilon": 1e-4,
    },
)
_a3c = partial(
    DeepAgent,
    learner="learners.actor_critic:ActorCritic",
    network="learners.network:policy_and_value",
    atari_defaults={"learning_rate": 7e-4, "rmsprop_decay": 0.99, "optimizer_epsilon": 0.1},
)
_DISTRIBUTIONAL = {"optimizer": "adam", "optimizer_epsilon": 0.01 / 32, "final_epsilon": 0.01}
_PSEUDO_COUNTS = "learners.pseudo_counts:PseudoCountBonus"

ALGORITHMS = {
    agent.name: agent
    for agent in [
        DeepAgent("dqn"),
        DeepAgent("double_dqn", target="targets:double"),
        _ensemble("boot_dqn", groups.Bootstrapped, policy="policies:episode_head"),
        _weighted("p_dqn_w_w", groups.Mixture, target="targets:weighted"),
        _weighted("p_dqn_w_m", groups.Ranks, target="targets:maximum_mean"),
        _vpi("p_dqn_v_w", groups.InformationMixture, target="targets:weighted"),
        _vpi("p_dqn_v_m", groups.Information, target="targets:maximum_mean"),
        DeepAgent(
            "p_dqn_plus",
            groups.Waves,
            network="learners.waves:particle_network",
            policy="learners.waves:best_hope",
            learner="learners.sweeps:SweepingLearner",
        ),
        _ensemble(
            "boot_dqn_priors",
            groups.PriorNetworks,
            network="learners.prior_networks:PriorEnsemble",
            policy="policies:episode_head",
            target="targets:maximum",
        ),
        _chen("ucb_dqn", groups.UpperConfidence, policy="policies:upper_confidence"),
        _chen("voting_dqn", groups.Voting, policy="policies:majority_vote"),
        DeepAgent(
            "c51",
            groups.Categorical,
            network="learners.network:distribution",
            policy="policies:best_expectation",
            offline_policy="policies:best_expectation",
            target="targets:categorical",
            loss="losses:cross_entropy",
            moments="losses:categorical_moments",
            atari_defaults=_DISTRIBUTIONAL,
        ),
        DeepAgent(
            "qr_dqn",
            groups.Quantiles,
            network="learners.network:distribution",
            target="targets:maximum_mean",
            loss="losses:quantile_huber",
            atari_defaults={**_DISTRIBUTIONAL, "learning_rate": 5e-5},
        ),
        DeepAgent("dqn_cts", groups.CountingQ, target="targets:double", bonus=_PSEUDO_COUNTS),
        _a3c("a3c", groups.ActorCriticSettings),
        _a3c("a3c_plus", groups.CountingActorCritic, bonus=_PSEUDO_COUNTS),
    ]
}
