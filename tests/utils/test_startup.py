"""The interpreter settings of a command, in a new process."""

import subprocess
import sys

import pytest

SCRIPT = """
import sys
from biasvar.cli.main import main

assert main() == 0
assert not {"scipy.stats", "numpy.testing._private", "numpy.f2py.f2py2e"} & set(sys.modules)

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import PowerTransformer

X = SimpleImputer().fit_transform([[1], [2], [np.nan], [9]])
np.testing.assert_allclose(PowerTransformer().fit_transform(X).std(), 1)
assert "scipy.stats" in sys.modules
"""


@pytest.mark.slow
def test_deferred_modules_are_imported_on_first_use_and_not_before():
    command = ["simulate", "sine", "--model", "ridge", "--n-rounds", "2", "--n-jobs", "1"]
    subprocess.run([sys.executable, "-c", SCRIPT, *command], check=True, stdout=subprocess.DEVNULL)
