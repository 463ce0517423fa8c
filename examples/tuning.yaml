# snakemake --cores 2 leaderboard --configfile examples/tuning.yaml
agent_files: [examples/count_bonus.py]
algorithms: [count_bonus, pql_v_m, mbie_eb] # without this line, it joins all built-in agents
explorers:
  baseline: ql_optimistic
  tuning:
    grids:
      count_bonus: { curiosity: [0, 0.001, 0.01, 0.1], prior_scale: [0.5, 1, 2, 4] }
