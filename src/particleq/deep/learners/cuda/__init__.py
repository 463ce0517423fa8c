"""The CUDA backend: Triton kernels for `QNetwork`."""

import os

# Triton 3.9 warns unless this is chosen, and later releases round differently by default.
os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")
