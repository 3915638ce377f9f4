"""Times each feature through each interface that offers it, at a usual size and at a much larger one."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
