"""What the leaderboard's figures and tables call each agent."""

from particleq.plots import style
from particleq.tabular.registry import AGENTS

_EXPLORERS = {
    "e3": "E³",
    "rmax": "R-max",
    "ucrl": "UCRL",
    "ucrl2": "UCRL2",
    "sarsa": "SARSA",
    "ql_cooling": "Q-learning, cooling Boltzmann",
    "delayed_ql": "Delayed Q-learning",
    "bayes_ql_sampling_moment": "Bayesian QL, sampling, moments",
    "bayes_ql_sampling_mixture": "Bayesian QL, sampling, mixture",
    "bayes_ql_vpi_moment": "Bayesian QL, VPI, moments",
    "bayes_ql_vpi_mixture": "Bayesian QL, VPI, mixture",
    "categorical_ql": "Categorical Q-learning",
    "quantile_ql": "Quantile Q-learning",
    "ensemble_ucb": "Q-ensemble, UCB",
    "ensemble_vote": "Q-ensemble, vote",
    "gaussian_wql_sampling": "Gaussian WQL, sampling",
    "gaussian_wql_bound": "Gaussian WQL, upper bound",
    "randql": "RandQL",
    "pql_plus": "PQL+",
}
"""Those that no other figure shows. The rest are called as in `style`."""

KEY = (
    "QL is Q-learning; PQL, BQL and WQL are Particle, Bootstrapped and Wasserstein Q-learning. "
    "In PQL_V_M the first letter is the policy, weighted (W) or by the value of perfect "
    "information (V, VPI), and the second is the update, weighted (W) or by the maximum mean (M)."
)


def readable(entry: str) -> str:
    """For an algorithm, followed by any swept settings. A user's agent keeps its name."""
    algorithm, _, variant = entry.partition(" ")
    if algorithm not in AGENTS:
        return entry
    plain = algorithm.removesuffix("_tuned")
    name = _EXPLORERS.get(plain) or style.look(plain).label
    return f"{name}{' (tuned)' * (plain != algorithm)} {variant}".strip()
