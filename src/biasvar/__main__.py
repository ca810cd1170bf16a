"""`python -m biasvar`."""

import sys

from biasvar.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
