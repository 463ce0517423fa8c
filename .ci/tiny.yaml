# The smallest size that still runs the rules. The tests run the targets atari and deep_explorers.
seeds: 2
domains: [chain]
algorithms: [ql_egreedy, pql_v_m, pql_plus]
protocols: [text]
settings: { epochs: 5 }
studies:
  sweeps: { particles: [2, 5], learning_rate_decay: [0.5], prior_scale: [2] }
explorers:
  unseen: { domains: [trees.4] }
  deep_sea: { sizes: [4, 6], max_episodes: 500 }
  bandits: { steps: 1000, runs: 3 }
