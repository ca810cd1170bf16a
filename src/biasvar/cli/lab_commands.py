"""The commands of the classroom labs. Their docstrings are the text of `--help`."""

from biasvar.cli import parsing
from biasvar.cli.output import DEFAULT_OUTPUT_FLAGS, OutputFlags


def tradeoff(
    *,
    degrees: str = "1-12",
    n_rounds: parsing.Integer = 200,
    n_train: parsing.Integer = 30,
    noise_std: float = 0.5,
    seed: parsing.Integer = 0,
    output: OutputFlags = DEFAULT_OUTPUT_FLAGS,
) -> None:
    """Show the bias-variance tradeoff as the degree of a polynomial rises.

    For example:

        biasvar lab tradeoff --n-train 100 --out tradeoff.html

    Args:
        degrees: The degrees to fit.
        n_rounds: The number of training sets.
        n_train: The number of rows in each training set.
        noise_std: The standard deviation of the noise.
        seed: The random seed. Round b uses seed + b.
    """
    from biasvar.labs.tradeoff import report

    degree_list = parsing.parse_integer_ranges(degrees, "--degrees")
    output.run_and_write(lambda: report(degree_list, n_rounds, n_train, noise_std, seed))


def kfold(
    *,
    sizes: str = "30,100,300,1000,3000",
    degrees: str = "0-8",
    cv: parsing.Integer = 5,
    n_rounds: parsing.Integer = 100,
    seed: parsing.Integer = 0,
    output: OutputFlags = DEFAULT_OUTPUT_FLAGS,
) -> None:
    """Select the polynomial degree for a noisy cubic by K-fold cross-validation.

    For example:

        biasvar lab kfold --cv 10 --out kfold.png

    Args:
        sizes: The sample sizes.
        degrees: The degrees to fit.
        cv: The number of folds.
        n_rounds: The number of repetitions, to estimate how often the true degree is selected.
        seed: The random seed. Round b uses seed + b.
    """
    from biasvar.labs.kfold import report

    size_list = parsing.parse_integer_ranges(sizes, "--sizes")
    degree_list = parsing.parse_integer_ranges(degrees, "--degrees")
    output.run_and_write(lambda: report(size_list, degree_list, cv, n_rounds, seed))


def slope(
    *,
    theta: float = 2.0,
    m: parsing.Integer = 10,
    noise_std: float = 1.0,
    n_rounds: parsing.Integer = 20_000,
    seed: parsing.Integer = 0,
    output: OutputFlags = DEFAULT_OUTPUT_FLAGS,
) -> None:
    """Show the bias and variance of a fitted slope, and check three identities.

    For example:

        biasvar lab slope --m 5 --n-rounds 100000

    Args:
        theta: The true slope.
        m: The number of samples in each training set.
        noise_std: The standard deviation of the noise.
        n_rounds: The number of training sets.
        seed: The random seed.
    """
    from biasvar.labs.slope import report

    output.run_and_write(lambda: report(theta, m, noise_std, n_rounds, seed))
