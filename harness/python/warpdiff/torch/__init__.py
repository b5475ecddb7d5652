"""Whether a model computes the same on two devices, one PyTorch operator at a time.

`record` saves each operator's inputs and outputs on one machine. `replay` runs each alone on the
other, and the program judges both devices against the same operator in f64.
"""

from .._errors import require

require("torch")

from ._record import record
from ._recording import Operator
from ._replay import Replay, replay

__all__ = ["Operator", "Replay", "record", "replay"]
