# The targets `explorers`, `leaderboard` and `tune_explorers`. docs/explorers.md explains them.

explorers:
  protocol: text
  # On the leaderboard, beside the `algorithms` of config.yaml.
  algorithms:
    - e3
    - rmax
    - mbie_eb
    - ucrl
    - ucrl2
    - psrl
    - sarsa
    - ql_optimistic
    - ql_cooling
    - delayed_ql
    - bayes_ql_sampling_moment
    - bayes_ql_sampling_mixture
    - bayes_ql_vpi_moment
    - bayes_ql_vpi_mixture
    - categorical_ql
    - quantile_ql
    - ensemble_ucb
    - ensemble_vote
    - pql_ucb
    - pql_plus
    - gaussian_wql_sampling
    - gaussian_wql_bound
    - randql
    - ql_egreedy_tuned
    - ql_boltzmann_tuned
    - bql_boot_tuned
    - bql_weighted_tuned
    - pql_w_w_tuned
    - pql_w_m_tuned
    - pql_v_w_tuned
    - pql_v_m_tuned
  baseline: null # the agent that the others are tested against; null for pql_v_m, or else the first
  unseen: # rooms, shops, trees and toys are families that tuning has none of
    seeds: 5
    domains: [
      sparse.30, sparse.60, sparse.100, sparse.300, grids.7, grids.10, grids.16,
      rivers.25, rivers.30, rivers.60, locks.22, locks.25, locks.40,
      rooms.4, rooms.9, rooms.36, shops.20, shops.50, trees.4, trees.8,
      toys.lake, toys.cliff, toys.taxi
    ]
    ablated: pql_plus # or null
    ablation:
      pql_plus:
        learns_prior: false
        search_steps: 0
        resumes_search: false
        second_chance: 0
        prior_lift: 0
        goal_lift: 0
        prior_width: 0
        doubt_discount: 0.99
        sharing: 0
        prior_scale: 10
  deep_sea:
    seeds: 3
    tasks: [deep_sea, deep_sea_stochastic]
    algorithms:
      - ql_egreedy
      - bql_boot
      - pql_w_w
      - pql_v_m
      - pql_ucb
      - pql_plus
      - ql_optimistic
      - mbie_eb
      - psrl
    variants: {} # name: {setting: [values]}
    sizes: [10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32, 34, 36, 38, 40, 42, 44, 46, 48, 50]
    max_episodes: 10000
  bandits: { means: [0.6, 0.5, 0.4, 0.3, 0.2], steps: 100000, runs: 100, epsilon: 0.1 }
  tuning:
    seeds: [100001, 100002]
    domains: [
      sparse.20, sparse.40, sparse.80, sparse.150, grids.6, grids.8, grids.9, grids.12, grids.14,
      rivers.20, rivers.35, locks.20, locks.21, locks.30
    ]
    # 16 to 27 combinations for each agent. The leaderboard first tunes those with no winner below.
    grids:
      e3: { known_after: [2, 5, 15, 50], escape_threshold: [0.0003, 0.003, 0.03, 0.3] }
      rmax: { known_after: [1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 40, 50, 70, 100, 150, 200] }
      mbie_eb: { bonus: [0.003, 0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 10] }
      ucrl:
        reward_confidence: &reward_radii [0.0001, 0.001, 0.01, 0.1]
        transition_confidence: [0.001, 0.01, 0.03, 0.1]
      ucrl2:
        reward_confidence: *reward_radii
        transition_confidence: [0.000003, 0.00003, 0.0003, 0.003]
      psrl: { prior_count: [0.003, 0.02, 0.1, 0.5], prior_scale: [0.5, 1, 2, 4] }
      sarsa: &greedy
        learning_rate_decay: &middle_decays [0.1, 0.25, 0.5]
        epsilon: [0.01, 0.1, 1]
        optimism: &starts [0.2, 0.5, 1]
      ql_optimistic: { learning_rate_decay: &decays [0, 0.1, 0.25, 0.5], epsilon: [0, 0.03, 0.3, 1] }
      ql_cooling: { learning_rate_decay: *middle_decays, temperature: [0.03, 0.3, 3], optimism: *starts }
      delayed_ql: { delay: [1, 3, 10, 30], margin: [0.001, 0.01, 0.1, 1] }
      bayes_ql_sampling_moment: &bayes
        optimism: *starts
        prior_count: [0.01, 1]
        prior_spread: [0.00001, 0.001, 0.01]
      bayes_ql_sampling_mixture: *bayes
      bayes_ql_vpi_moment:
        optimism: *starts
        prior_count: [0.0001, 0.01, 1]
        prior_spread: [0.001, 0.01, 0.1]
      bayes_ql_vpi_mixture:
        optimism: [0.5, 1]
        prior_count: [0.01, 1]
        prior_spread: [0.001, 0.01, 0.1, 1]
      categorical_ql: *greedy
      quantile_ql:
        learning_rate: [0.01, 0.1, 0.3, 1]
        learning_rate_decay: [0.2, 0.5]
        epsilon: [0.1, 1]
      ensemble_ucb:
        learning_rate_decay: *middle_decays
        deviations: [0.1, 1, 10]
        prior_spread: [0.00001, 0.0003, 0.01]
      ensemble_vote: { learning_rate_decay: *decays, prior_spread: [0.00001, 0.001, 0.03, 1] }
      pql_ucb: { learning_rate_decay: *decays, quantile: [0.5, 0.65, 0.8, 1] }
      pql_plus: { learning_rate_decay: [0.55, 0.65, 0.75, 0.85], prior_width: [0.3, 0.6, 1.2, 2.4] }
      gaussian_wql_sampling:
        learning_rate_decay: *middle_decays
        prior_scale: [0.25, 0.5, 1]
        next_belief: [policy, mean]
      gaussian_wql_bound: { learning_rate_decay: *decays, failure_chance: [0.03, 0.1, 0.25, 0.5] }
      randql: { tables: [1, 2, 4, 10], prior_visits: [0.00001, 0.001, 0.01, 0.1] }
      ql_egreedy_tuned: { learning_rate_decay: *decays, epsilon_decay: [0.1, 0.25, 0.5, 1] }
      # A larger β or a smaller prior turns these into greedy play, which fails a fork of two steps.
      ql_boltzmann_tuned: { learning_rate_decay: *decays, beta_scale: [0.1, 1.5, 10, 30] }
      bql_boot_tuned: { learning_rate_decay: *decays, prior_scale: [0.03, 0.15, 0.5, 2] }
      bql_weighted_tuned: { learning_rate_decay: [0.1, 0.25, 0.5, 0.8], prior_scale: [0.15, 0.3, 0.5, 1] }
      pql_w_w_tuned: { learning_rate_decay: *decays, prior_scale: [0.4, 0.7, 1, 1.5] }
      pql_w_m_tuned: &particles { learning_rate_decay: *decays, prior_scale: [0.4, 0.7, 1, 1.5] }
      pql_v_w_tuned: { learning_rate_decay: [0.1, 0.25, 0.5, 0.8], prior_scale: [0.4, 0.7, 1, 1.5] }
      pql_v_m_tuned: *particles

settings:
  replan_growth: 1.25
  planning_precision: 0.001

# The best row of each agent in figures/explorers/tuning.csv, and the settings that were not tuned.
algorithm_settings:
  e3: { escape_threshold: 0.003, known_after: 15 }
  rmax: { known_after: 5 }
  mbie_eb: { bonus: 0.2 }
  ucrl: { replan_growth: 4, reward_confidence: 0.0001, transition_confidence: 0.03 }
  ucrl2: { replan_growth: 2, reward_confidence: 0.001, transition_confidence: 0.0003 }
  psrl: { replan_growth: 2, prior_count: 0.02, prior_scale: 1 }
  sarsa: { epsilon: 0.1, learning_rate_decay: 0.25, optimism: 0.5 }
  ql_optimistic: { optimism: 1, epsilon: 0.03, learning_rate_decay: 0.1 }
  ql_cooling: { cooling: 0.5, learning_rate_decay: 0.1, optimism: 1, temperature: 0.03 }
  delayed_ql: { delay: 10, margin: 0.1 }
  bayes_ql_sampling_moment: { optimism: 0.5, prior_count: 0.01, prior_spread: 0.00001 }
  bayes_ql_sampling_mixture: { optimism: 0.5, prior_count: 1, prior_spread: 0.001 }
  bayes_ql_vpi_moment: { optimism: 0.5, prior_count: 0.01, prior_spread: 0.01 }
  bayes_ql_vpi_mixture: { optimism: 1, prior_count: 0.01, prior_spread: 0.1 }
  categorical_ql: { atoms: 51, epsilon: 0.01, learning_rate_decay: 0.25, optimism: 0.5 }
  quantile_ql:
    atoms: 20
    optimism: 1
    epsilon: 0.1
    learning_rate: 0.3
    learning_rate_decay: 0.2
  ensemble_ucb:
    mask_probability: 1
    optimism: 1
    deviations: 1
    learning_rate_decay: 0.25
    prior_spread: 0.0003
  ensemble_vote: { mask_probability: 1, optimism: 1, learning_rate_decay: 0.1, prior_spread: 0.001 }
  pql_ucb: { learning_rate_decay: 0.25, quantile: 0.8 }
  pql_plus:
    learns_prior: true
    search_steps: 5000
    trial_steps: 1500
    resumes_search: true
    search_rate_decay: 0.33
    second_chance: 0.1
    prior_lift: 3
    goal_lift: 0.3
    sharing: 0.35
    doubt_discount: 0.6
    learning_rate_decay: 0.75
    prior_width: 0.6
  gaussian_wql_sampling: { learning_rate_decay: 0.1, next_belief: policy, prior_scale: 0.25 }
  gaussian_wql_bound: { failure_chance: 0.1, learning_rate_decay: 0.25 }
  randql: { prior_visits: 0.00001, tables: 1 }
  ql_egreedy_tuned: { epsilon_decay: 0.5, learning_rate_decay: 0.25 }
  ql_boltzmann_tuned: { beta_scale: 30, learning_rate_decay: 0.1 }
  bql_boot_tuned: { learning_rate_decay: 0.25, prior_scale: 0.15 }
  bql_weighted_tuned: { learning_rate_decay: 0.5, prior_scale: 0.15 }
  pql_w_w_tuned: { learning_rate_decay: 0.25, prior_scale: 0.4 }
  pql_w_m_tuned: { learning_rate_decay: 0.25, prior_scale: 0.7 }
  pql_v_w_tuned: { learning_rate_decay: 0.5, prior_scale: 0.7 }
  pql_v_m_tuned: { learning_rate_decay: 0.25, prior_scale: 1 }
