# What to run, and every number of the tabular experiments. README.md here explains each key.

seeds: 10 # a count (seeds 0 to 9) or a list
domains: [chain, loop, taxi, river_swim, six_arms, knight_quest]
algorithms:
  - ql_egreedy
  - ql_boltzmann
  - bql_boot
  - bql_weighted
  - pql_w_w
  - pql_w_m
  - pql_v_w
  - pql_v_m
  - double_ql_egreedy
  - double_ql_boltzmann
  - double_bql_boot
  - double_bql_weighted
  - double_pql_w_w
  - double_pql_w_m
  - double_pql_v_w
  - double_pql_v_m
protocols: [published, text]
scale: quick # of the deep experiments: one of those in atari.yaml
device: null # of the deep runs: auto, cpu, cuda or cuda:N; null for the scale's own
games: null # null for the games in atari.yaml
results_dir: results
figures_dir: figures

agent_files: [] # Python files that define your own agents
custom_domains: {} # name: {maze: FILE} or name: {gymnasium: ID}

# A run's settings come from the four blocks below; a later block wins.
# A list in place of a value is a sweep.
settings:
  epochs: 100
  gamma: 0.99
  particles: 20
  prior_scale: 1
  learning_rate: 1
  learning_rate_decay: 0.2
  epsilon: 1
  epsilon_decay: 0.5
  beta_scale: 1.5
  beta_decay: 0.5
  mask_probability: 0.6666666666666666
  <<: &text # what the thesis says, which holds wherever a protocol is silent
    shared_visit_count: false
    vpi_over_gainers: false
    own_rank: false
    offline_policy: best_mean
    easy_loop_reward: 1
    slip_into_goal_pays: true
    scattered_start: false
    armour_penalties: false

protocol_settings:
  published: # what the authors ran
    shared_visit_count: true
    vpi_over_gainers: true
    own_rank: true
    offline_policy: own
    easy_loop_reward: 0
    slip_into_goal_pays: false
    scattered_start: true
    armour_penalties: true
    domains:
      chain: { episode_length: 100 }
      loop: { episode_length: 100 }
      river_swim: { episode_length: 100 }
      six_arms: { episode_length: 100 }
  text: *text

domain_settings:
  chain: { steps_per_epoch: 1000, q_min: 0, q_max: 400 }
  loop: { steps_per_epoch: 1000, q_min: 0, q_max: 40 }
  taxi: { steps_per_epoch: 5000, q_min: 0, q_max: 15 }
  river_swim: { steps_per_epoch: 1000, gamma: 0.95, q_min: 0, q_max: 70000 }
  six_arms: { steps_per_epoch: 1000, gamma: 0.95, q_min: 0, q_max: 200000 }
  knight_quest: { steps_per_epoch: 1000, episode_length: 10000, q_min: -20, q_max: 20 }
  deep_sea: { size: 10, layout_seed: 0 }
  deep_sea_stochastic: { size: 10, layout_seed: 0 }

algorithm_settings:
  double_bql_boot: { mask_probability: 1 }
  double_bql_weighted: { mask_probability: 1 }

# The target `studies`: each setting swept alone, and each difference between two protocols.
studies:
  protocol: text
  algorithms: [ql_egreedy, ql_boltzmann, bql_boot, bql_weighted, pql_w_w, pql_w_m, pql_v_w, pql_v_m]
  differences_from: published
  sweeps:
    particles: [2, 5, 10, 20, 50]
    learning_rate_decay: [0.1, 0.2, 0.4, 0.6, 0.8, 1]
    prior_scale: [0.25, 0.5, 1, 2, 4, 10]
