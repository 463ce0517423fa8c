# snakemake --profile profiles/slurm. Set your account and partition here, or pass
# --default-resources slurm_account=NAME slurm_partition=NAME.
default-resources:
  slurm_account: ""
  slurm_partition: ""

executor: slurm
jobs: 100
local-cores: 4 # for the tabular runs and the figures, which never enter the queue
latency-wait: 30
keep-going: true
show-failed-logs: true
# A run that has advanced, or lost its node, is submitted again as often as it takes.
retries: 1 # for any other failure
slurm-no-requeue: true # else SLURM and Snakemake could both start a preempted run again
