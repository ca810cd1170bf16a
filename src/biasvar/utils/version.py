"""The package's version, and the versions that a result records."""

import sys

__version__ = "0.3.0"


def get_versions() -> dict[str, str]:
    import numpy as np  # `import biasvar` alone does not load it

    return {"biasvar": __version__, "python": sys.version.split()[0], "numpy": np.__version__}
