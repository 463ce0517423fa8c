"""Many agents, domains and seeds in one call: `particleq.compare`."""
