"""FLAML's true errors at 1,000 rows, as JSON. Run it in an environment that has FLAML.

python benchmarks/populations/peers.py > flaml.json
"""

import json
import warnings

from populations import HELD_OUT
from truths import build_category_encoder, compute_true_error


def run_flaml(population, X, y):
    from flaml import AutoML

    metric, encode = (
        "log_loss" if population.is_classification else "mse",
        build_category_encoder(X),
    )
    model = AutoML(task=population.task, metric=metric, time_budget=30, n_jobs=1, verbose=0)
    model.fit(encode(X), y.to_numpy(), seed=0)
    return compute_true_error(model, population, encode)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps({p.name: run_flaml(p, *p.sample(1000)) for p in HELD_OUT}))
