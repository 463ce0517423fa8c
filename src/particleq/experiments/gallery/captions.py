"""A line for each figure."""

import re
from fnmatch import fnmatchcase

from particleq.domains.registry import DOMAINS

# The first pattern that fits a figure's path gives its caption.
_CAPTIONS = {
    "*/fig_2_01_*": "The agent and its environment",
    "*/fig_2_02_*": "Policy iteration, step by step in Taxi",
    "*/fig_2_03_*": "A frame of Space Invaders",
    "*/fig_3_01_*": "Two beliefs that sampling treats alike, and the value of information does not",
    "*/fig_3_02_*": "The network of Bootstrapped DQN",
    "*/fig_3_03_*": "The distributional Bellman update",
    "*/fig_4_01_*": "The belief about one Q-value narrows as the agent learns",
    "*/fig_4_02_*": "Beliefs about three actions, of which the second is worth exploring",
    "*/fig_4_03_*": "The weighted target mixes the next state's beliefs",
    "*/fig_5_22_*": "A frame of Breakout",
    "*/fig_5_24_*": "The first room of Montezuma's Revenge",
    "atari/thesis/fig_5_23_*": "Scores of the longest stored runs in Breakout, beside the authors'",
    "atari/thesis/fig_5_25_*": "Scores of the longest stored runs in Montezuma's Revenge",
    "atari/thesis/trained/*": "Scores in {subject} of the runs trained at the scale `thesis`",
    "atari/thesis/*": "Scores of the longest stored runs in {subject}",
    "atari/*/fig_5_23_*": "Scores in Breakout at the scale `{folder}`, beside the authors'",
    "atari/*/fig_5_25_*": "Scores in Montezuma's Revenge at the scale `{folder}`",
    "atari/*/*_scores": "Scores of the deep agents in {subject} at the scale `{folder}`",
    "domains/*": "The domain {subject}",
    "agreement": "Each curve's difference from the authors', on the default build's seeds",
    "across_domains": "Each agent's online reward across all domains",
    "replication/agreement": "Each curve's difference from the authors', on 100 seeds",
    "replication/*": "Our curves over the authors' in {subject}",
    "studies/protocol_differences": "What each difference between the protocols does alone",
    "studies/*": "How the online reward depends on `{name}`",
    "sweeps/*": "How the online reward depends on `{name}`",
    "explorers/leaderboard": "Every tabular agent, ranked by its regret in the thesis's domains",
    "explorers/unseen": "The same ranking in domains that no tuning saw",
    "explorers/leaders": "The leading tabular agents in each domain",
    "explorers/curves": "Every tabular agent's curve in each domain",
    "explorers/deep_sea": "Episodes that tabular agents take to solve deep sea, by its size",
    "explorers/bandits": "Three ways to explore a Bernoulli bandit",
    "deep_explorers/deep_sea": "Episodes that deep agents take to solve deep sea, by its size",
    "deep_explorers/freeway": "Pseudo-counts in Freeway",
    "deep_explorers/*/bonuses": "The actor-critic with each bonus, at the scale `{folder}`",
    "deep_explorers/*/rooms": "Rooms entered in Montezuma's Revenge, at the scale `{folder}`",
    "*explorers/*": "Other explorers: {subject}",
    "*/*_double_scores": "The double agents' scores in {subject}, under `{folder}`",
    "*/*_scores": "Online and offline scores in {subject}, under `{folder}`",
    "*/*_particles": "The particles of the first state of {subject} in one run",
    "*/*_spread": "The spread of those particles in {subject}",
    "*/*_exploration": "The chance that PQL_W_W explores in the first state of {subject}",
    "*": "{subject}",
}
_AROUND_SUBJECT = (
    r"^fig_\w_\d\d_|_(domain|(double_)?scores|particles|spread|exploration|over_authors)$"
)


def caption(stem: str) -> str:
    """For a figure's path from the top folder, without its suffix."""
    folder, _, name = stem.rpartition("/")
    subject = re.sub(_AROUND_SUBJECT, "", name)
    words = next(words for pattern, words in _CAPTIONS.items() if fnmatchcase(stem, pattern))
    return words.format(
        name=name,
        folder=re.sub(r"^(atari|deep_explorers)/", "", folder),
        subject=DOMAINS[subject].title if subject in DOMAINS else f"`{subject}`",
    )
