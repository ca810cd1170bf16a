"""The error that a model would make if the old table's trends continued beyond its range."""

from collections.abc import Mapping

import numpy as np
lazy from sklearn.linear_model import Ridge

from biasvar.diagnostics.shift.features import PooledFeature
from biasvar.diagnostics.shift.model_fits import DeployedModel
from biasvar.diagnostics.shift.pooled_rows import PooledRows
from biasvar.utils.arrays import Array, Floats, Table

PENALTY_ROWS = 10.0
MAX_TREND_ROWS = 5000
MIN_OUTSIDE_FRACTION = 0.02


def estimate_extrapolation_losses(
    model: DeployedModel, rows: PooledRows, masks: Mapping[PooledFeature, Array], new_frame: Table
) -> Floats:
    """Estimate each row's extra loss if the old linear trends continue beyond the old range.

    `masks` has the rows that are outside in each feature to consider. In classification it is 0.
    """
    design, extra, old = rows.design, np.zeros(len(rows.y)), model.tables.old
    beyond = [
        feature
        for feature, mask in masks.items()
        if feature.values is not None and design.new_weights @ mask >= MIN_OUTSIDE_FRACTION
    ]
    if not beyond or old.labels is not None or model.tables.codec is None:
        return extra
    features = [*beyond, *(feature for feature in rows.features if feature not in beyond)]
    blocks = [(feature.parent or feature).to_matrix() for feature in features]
    training = slice(0, len(old), len(old) // MAX_TREND_ROWS + 1)
    X = np.hstack([block[training] for block in blocks])
    scales = X.std(axis=0) + 1e-300
    slopes = Ridge(PENALTY_ROWS).fit(X / scales, old.y[training]).coef_ / scales
    trend = np.zeros(len(new_frame))
    for slope, block in zip(slopes, blocks[: len(beyond)], strict=False):
        old_values, new_values = np.split(block[:, 0], [len(old)])
        trend += slope * (new_values - new_values.clip(old_values.min(), old_values.max()))
    table = model.tables.codec.to_table(new_frame)
    anomalies = table.get_anomalies("outside", "implausible")
    names = {feature.name for feature in beyond}
    clipped = table.replace_anomalies([a for a in anomalies if a.column in names]).frame
    expected = model.predict(clipped) + trend
    if (minimum := old.y.min()) >= 0:
        expected = np.maximum(expected, minimum / 2)
    predictions = rows.response[design.is_new]
    extra[design.is_new] = rows.loss.compute_excess(predictions, rows.loss.prepare(expected))
    return extra
