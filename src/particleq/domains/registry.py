"""The built-in domains."""

from particleq.domains import chain, deep_sea, knight_quest, loop, river_swim, six_arms, taxi
from particleq.domains.domain import Domain
from particleq.domains.families import grids, locks, rivers, rooms, shops, sparse, toys, trees

_MODULES = chain, loop, taxi, river_swim, six_arms, knight_quest, deep_sea
_FAMILIES = sparse, grids, rivers, locks, rooms, shops, trees, toys

DOMAINS: dict[str, Domain] = {module.DOMAIN.name: module.DOMAIN for module in _MODULES}
DOMAINS[deep_sea.STOCHASTIC.name] = deep_sea.STOCHASTIC
FAMILY_MEMBERS = {domain.name: domain for family in _FAMILIES for domain in family.DOMAINS}
