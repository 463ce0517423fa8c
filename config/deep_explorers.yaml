# The target `deep_explorers`; docs/deep-explorers.md explains it.
# An agent is an algorithm, and after a space any settings of its own, as NAME=VALUE,NAME=VALUE.
deep_explorers:
  freeway:
    wait_frames: 250000
    up_frames: 250000
    probe_every: 10000
    seed: 0

  deep_sea:
    seeds: 3
    tasks: [deep_sea, deep_sea_stochastic]
    sizes: [10, 12]
    own_sizes:
      p_dqn_plus:
        deep_sea: [10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32, 34, 36, 38, 40, 42, 44, 46, 48, 50, 100]
        deep_sea_stochastic: [10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32, 34, 36, 38, 40, 42, 44, 46, 48, 50]
      boot_dqn_priors: { deep_sea: [10, 12, 14], deep_sea_stochastic: [10] }
      boot_dqn: &plain { deep_sea: [10], deep_sea_stochastic: [] }
      dqn: *plain
      p_dqn_v_m: *plain
    episodes: 10000
    agents: [p_dqn_plus, boot_dqn_priors, dqn, boot_dqn, p_dqn_v_m, p_dqn_v_m start=spaced_prior]
    settings: # chosen on seeds 100 and 101
      dense_units: 64
      heads: 10
      head_units: 16
      q_min: 0
      q_max: 1
      replay_capacity: 20000
      late_rate_share: 1
      batch_size: 128
      update_every: 4
      target_every: 20
      learning_rate: 3.0e-3
      final_epsilon: 0.05
      epsilon_steps: 1000
    algorithm_settings:
      p_dqn_plus: # chosen on seeds from 100 on
        dense_units: 128
        head_units: 64
        input_gain: 13
        wave_frequency: 3
        gamma: 0.975
        q_max_is_bound: true
        replay_capacity: 30000
        batch_size: 64
        update_every: 8
        target_every: 8
        optimizer: rmsprop
        learning_rate: 8.0e-4
        rmsprop_decay: 0.97
        optimizer_epsilon: 2.5e-4
      boot_dqn_priors: # bsuite's
        heads: 20
        dense_units: 50
        head_units: 50
        replay_capacity: 10000
        update_every: 1
        target_every: 4
        learning_rate: 1.0e-3

  # The three Atari experiments. The room map is always of Montezuma's Revenge.
  table: [boot_dqn, double_dqn, voting_dqn, ucb_dqn]
  bonuses: [a3c, a3c_plus, a3c_plus bonus=inverse, a3c_plus bonus=prediction_gain]
  rooms: [double_dqn, dqn_cts]
  games: [
    alien, amidar, assault, asterix, asteroids, atlantis, bank_heist, battle_zone, beam_rider,
    bowling, boxing, breakout, centipede, chopper_command, crazy_climber, demon_attack,
    double_dunk, enduro, fishing_derby, freeway, frostbite, gopher, gravitar, ice_hockey,
    jamesbond, kangaroo, krull, kung_fu_master, montezuma_revenge, ms_pacman, name_this_game,
    pitfall, pong, private_eye, qbert, riverraid, road_runner, robotank, seaquest,
    space_invaders, star_gunner, tennis, time_pilot, tutankham, up_n_down, venture,
    video_pinball, wizard_of_wor, zaxxon
  ]

  # Laid over the scale of the same name in atari.yaml. All three score the training games, so
  # they run no evaluations. In `table`, every agent's ε falls to 0.1 by `epsilon_steps` and on to
  # 0.01 by `late_epsilon_steps`: 1M and 5M steps at full scale.
  scales:
    quick:
      games: [alien, breakout, seaquest]
      table: { late_epsilon_steps: 2500 }
      bonuses: { actors: 2 }
    cpu:
      games: [alien, breakout, seaquest]
      table: { late_epsilon_steps: 125000 }
    thesis:
      table: # 40M frames, and the ensembles' settings for their baselines too
        steps: 10000000
        epoch_steps: 250000
        heads: 10
        optimizer: adam
        learning_rate: 1.0e-4
        optimizer_epsilon: 1.0e-4
      bonuses: { steps: 50000000, epoch_steps: 250000 } # 200M frames
