"""R-max (section 3.1.3) and MBIE-EB (Strehl and Littman, 2008): optimism about the untried.

R-max trusts a pair once it is known. MBIE-EB trusts it at once, and adds β / √n to its reward.
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from particleq.tabular.agent import Task
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.explorers.counts import observe
from particleq.tabular.explorers.model_based import (
    Core,
    PlanningSettings,
    is_due,
    model_based_agent,
    new_core,
    postpone,
)
from particleq.tabular.explorers.planner import adopt, solve
from particleq.tabular.explorers.scales import reward_unit
from particleq.tabular.rng import Rng


class KnownSettings(PlanningSettings):
    known_after: int = Field(ge=1, le=10**12)
    """The visits after which a state and action is known."""


class BonusSettings(PlanningSettings):
    bonus: float = Field(ge=0, le=1e6)
    """β, in units of (1 − γ)(`q_max` − `q_min`)."""


class Optimist(NamedTuple):
    core: Core
    beta: float


def create_rmax(task: Task, settings: KnownSettings, _: np.random.Generator) -> Optimist:
    core = new_core(task, settings, untried=settings.q_max)
    core.due[:] = settings.known_after
    return Optimist(core, 0.0)


def create_mbie_eb(task: Task, settings: BonusSettings, _: np.random.Generator) -> Optimist:
    beta = settings.bonus * reward_unit(settings)
    # No run of bonuses may outbid an untried pair.
    return Optimist(new_core(task, settings, settings.q_max + beta / (1 - settings.gamma)), beta)


@inlined
def learn(
    agent: Optimist, state: int, action: int, reward: float, next_state: int, rng: Rng
) -> None:
    core = agent.core
    pair = observe(core.model, state, action, reward, next_state)
    if is_due(core, pair):
        postpone(core, pair)
        adopt(core.plan, core.model, pair)
        core.plan.pairs[pair].reward += agent.beta / math.sqrt(core.model.pairs[pair].visits)
        solve(core.plan, core.model)


AGENTS = [
    model_based_agent("rmax", create_rmax, learn, KnownSettings),
    model_based_agent("mbie_eb", create_mbie_eb, learn, BonusSettings),
]
