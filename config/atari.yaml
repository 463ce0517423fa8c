# Section 5.2 of the thesis. The top-level keys `scale`, `games`, `seeds` and `device` choose what
# runs, Atari games under the first of `protocols`. A setting left out takes the thesis's value in an Atari game
# (docs/deep-agents.md lists them all), and a list in place of a value is a sweep.
atari:
  games: [breakout, montezuma_revenge]
  algorithms: [boot_dqn, p_dqn_w_w, p_dqn_w_m]

  scales:
    # The same code on the real games in a few minutes. It shows no learning.
    quick:
      seeds: 2
      device: cpu
      mem_mb: 1500
      runtime: 15
      retrain_on_code_change: true
      settings:
        steps: 1000
        warmup_steps: 500
        epoch_steps: 500
        eval_steps: 400
        eval_environments: 2
        max_game_steps: 300
        filters: [16, 32, 32]
        heads: 5
        head_units: 32
        replay_capacity: 2000
        target_every: 250
        epsilon_steps: 500

    # A smaller network with faster-learning settings, which learns Breakout on a CPU.
    cpu:
      seeds: 3
      device: cpu
      mem_mb: 3000
      runtime: 120
      settings:
        steps: 60000
        warmup_steps: 5000
        epoch_steps: 15000
        eval_steps: 2000
        eval_environments: 4
        max_game_steps: 2500
        heads: 10
        head_units: 64
        replay_capacity: 200000
        target_every: 1000
        return_steps: 5
        optimizer: adam
        learning_rate: 5.0e-4
        optimizer_epsilon: 1.5e-4
        epsilon_steps: 25000
        final_epsilon: 0.01

    # The thesis scale cut at 2M frames, with shorter evaluations every 250,000 frames.
    early:
      seeds: 1
      takes_typed_seeds: true
      games: [breakout]
      device: cpu
      mem_mb: 12000
      runtime: 240
      settings:
        steps: 500000
        epoch_steps: 62500
        eval_steps: 10000

    # The protocol itself: 50M frames. The authors had one emulator, where this has 128.
    thesis:
      seeds: 4
      device: cuda
      gpus: 1
      threads: 16
      mem_mb: 16000
      runtime: 60
      settings: { num_envs: 128 }

    # Any Gymnasium tasks, each with the network and the budget that suit it.
    gymnasium:
      seeds: 3
      takes_typed_seeds: true
      games: [CartPole-v1, Acrobot-v1]
      algorithms: [dqn, boot_dqn, p_dqn_w_m]
      device: cpu
      mem_mb: 4000
      runtime: 120

    # MinAtar's Breakout, at 2% of the 5M steps that its authors train for. It needs `minatar`.
    minatar:
      seeds: 3
      takes_typed_seeds: true
      games: [MinAtar/Breakout-v1]
      algorithms: [dqn, boot_dqn, p_dqn_w_m, p_dqn_plus]
      device: cpu
      mem_mb: 4000
      runtime: 120
      settings: { head_units: 64, batch_size: 32 }

    # A task in which every step costs 1 until the goal, which random play does not reach.
    mountain_car:
      seeds: 3
      takes_typed_seeds: true
      games: [MountainCar-v0]
      algorithms: [dqn, boot_dqn, p_dqn_plus]
      device: cpu
      mem_mb: 4000
      runtime: 120
      settings: { steps: 60000, head_units: 64 }
