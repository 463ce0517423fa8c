# Trains the deep runs of every experiment.

from particleq.pipeline.deep_jobs import DeepJobs

REQUEST = BUILD.deep.scale.on(CONFIG.device)
DEEP_JOBS = DeepJobs(workflow, REQUEST, BUILD.deep.root, WORKERS)


rule check_deep:
    """Proves the set-up before an experiment's long runs, with the resources of one of them."""
    output:
        f"{DEEP_JOBS.folder}/check-{{experiment}}.json",
    priority: 1
    threads: REQUEST.threads
    resources:
        gpu=REQUEST.gpus,
        mem_mb=REQUEST.mem_mb,
        runtime=REQUEST.runtime,
        machine=lambda wildcards: DEEP_JOBS.whole_machine(),
    run:
        DEEP_JOBS.check(wildcards.experiment, threads, output[0])


rule train_deep:
    """One deep run. Its output is a copy: Snakemake never deletes the run, and a retry resumes it."""
    input:
        lambda w: DEEP_JOBS.checks_for(f"{RESULTS}/atari/{w.name}/scores-{w.steps}.parquet"),
    output:
        f"{RESULTS}/atari/{{name}}/scores-{{steps,[0-9]+}}.parquet",
    threads: lambda wildcards, input: DEEP_JOBS.threads(input)
    resources:
        gpu=REQUEST.gpus,
        mem_mb=REQUEST.mem_mb,
        runtime=REQUEST.runtime,
        machine=lambda wildcards, input: DEEP_JOBS.share(input),
    run:
        DEEP_JOBS.train(output[0], input, threads)
