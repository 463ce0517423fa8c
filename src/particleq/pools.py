"""What the workflow's and `compare`'s pools of processes share."""

import warnings

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# Loky replaces a worker that has idled or grown, which loses nothing.
warnings.filterwarnings("ignore", "A worker (stopped|was restarted) while some jobs were given")
