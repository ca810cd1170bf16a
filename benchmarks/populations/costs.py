"""The true cost of the returned model's decisions, against TunedThresholdClassifierCV's.

python benchmarks/populations/costs.py [--tuning]

Both sides get default LightGBM and the same numeric table. The rarer class is the positive one.
Takes about 5 minutes on one core. Times are processor times.
"""

import argparse
import time
import warnings
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from faulty_models import build_encoder
from lightgbm import LGBMClassifier
from populations import HELD_OUT, HELD_OUT_BINARY, TUNING
from sklearn.metrics import make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV

import biasvar as bv
from biasvar.diagnostics.costs.ranking import CostRanker

ROW_COUNT = 1000
# The cost of a false negative. A false positive costs 1.
COST_RATIOS = (2, 5, 20)
MODEL = LGBMClassifier(verbose=-1, n_jobs=1)
RATIO_COLUMNS = ["over peer", "threshold alone over peer", "reported over true"]


def compute_cost(y_true, y_pred, ratio):
    return np.mean(ratio * (y_true > y_pred) + (y_true < y_pred))


def record_seconds(function, durations):
    def run_timed(*arguments):
        start = time.process_time()
        result = function(*arguments)
        durations.append(time.process_time() - start)
        return result

    return run_timed


def compare_costs(population, draw, checkpoint, ranking_seconds):
    (X, y), (X_test, y_test) = population.sample(ROW_COUNT, draw), population.get_test_set()
    encoder, positive = build_encoder().fit(X), y.value_counts().idxmin()
    X, X_test = encoder.transform(X), encoder.transform(X_test)
    y, y_test = np.asarray(y == positive, int), np.asarray(y_test == positive, int)
    for ratio in COST_RATIOS:
        costs = {"false_negative": ratio, "false_positive": 1}
        start = time.process_time()
        # The fits do not depend on the costs, so later ratios read them from the checkpoint.
        result = bv.diagnose(
            X, y, MODEL, costs=costs, n_jobs=1, progress=False, checkpoint=checkpoint
        )
        time_fraction = ranking_seconds[-1] / (time.process_time() - start)
        scorer = make_scorer(compute_cost, greater_is_better=False, ratio=ratio)
        peer = TunedThresholdClassifierCV(MODEL, scoring=scorer).fit(X, y)
        namespace = {"model": MODEL}
        exec([one for one in result.advice if one.code == "threshold"][-1].snippet, namespace)
        cost, peer_cost, threshold_cost = (
            compute_cost(y_test, model.predict(X_test), ratio)
            for model in (result.model_with_leak, peer, namespace["improved_model"].fit(X, y))
        )
        yield {
            "table": population.name,
            "ratio": ratio,
            "first": result.advice[0].code,
            "over peer": cost / peer_cost,
            "threshold alone over peer": threshold_cost / peer_cost,
            "reported over true": result.costs.cost / cost,
            "covered": result.costs.cost_low <= cost <= result.costs.cost_high,
            "time fraction": time_fraction if ratio == COST_RATIOS[0] else np.nan,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tuning populations")
    parser.add_argument("--draws", type=int, nargs="+", default=[0, 1])
    arguments = parser.parse_args()
    populations = TUNING if arguments.tuning else HELD_OUT + HELD_OUT_BINARY
    warnings.simplefilter("ignore")
    records, ranking_seconds = [], []
    CostRanker.rank_remedies = record_seconds(CostRanker.rank_remedies, ranking_seconds)
    for population in populations:
        if population.is_classification and population.get_test_set()[1].nunique() == 2:
            for draw in arguments.draws:
                with TemporaryDirectory() as checkpoint:
                    records += compare_costs(population, draw, checkpoint, ranking_seconds)
            print(population.name, flush=True)
    frame = pd.DataFrame(records)
    print(frame.round(3).to_string())
    logs = np.log(frame[RATIO_COLUMNS])
    print("Geometric means", np.exp(logs.groupby(frame["ratio"]).mean()).round(3), sep="\n")
    print(np.exp(logs.groupby(frame["table"]).mean()).round(3))
    print(np.exp(logs.mean()).round(3), frame[["covered", "time fraction"]].mean(), sep="\n")


if __name__ == "__main__":
    main()
