"""The one fingerprint: a hash of values, and of the code and constants that they reach.

Comments, docstrings, annotations, messages, `render` methods and what is marked `@inert` are no
part of it, and nor is the place where the code is installed.
"""

from particleq.fingerprint.live import fingerprint
from particleq.fingerprint.text import inert
from particleq.fingerprint.written import Source

__all__ = ["Source", "fingerprint", "inert"]
