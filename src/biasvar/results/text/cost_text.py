"""The section of a diagnosis on its decisions and what they cost."""

from biasvar.results.cost_records import CASE_COUNT, CONSTANT, CostSummary, Policy
from biasvar.results.formatting import TextTable, format_number, format_percent, unify_notation
from biasvar.results.text.breakdown_text import Breakdown

PER_CASES = f"per {CASE_COUNT:,} cases"


def build_cost_section(summary: CostSummary) -> Breakdown:
    sentences = [_describe_costs(summary), _describe_rule(summary)]
    if summary.positive is not None:
        sentences.append(_describe_outcomes(summary))
    sentences += [*_describe_saving(summary), _describe_constant(summary)]
    tables = [_build_table(summary)]
    if summary.positive is None:
        cells = [
            [name, *(f"{cost:,g}" for cost in costs)]
            for name, costs in zip(summary.classes, summary.matrix, strict=True)
        ]
        title = "Your cost of each prediction (columns) for each actual class (rows)"
        tables.append(TextTable(title, ["actual", *summary.classes], cells))
    return Breakdown("costs", "Decisions and their cost", sentences, tables)


def format_per_cases(value: float) -> str:
    """Format a mean cost per row as a total over `CASE_COUNT` cases."""
    total = value * CASE_COUNT
    digit_count = 3 if abs(total) < 1000 else 4
    return f"{float(f'{total:.{digit_count}g}'):,.15g}"


def format_case_count(fraction: float) -> str:
    """Format a fraction of the rows as a number out of `CASE_COUNT` cases."""
    count = fraction * CASE_COUNT
    return f"{round(count, int(count < 10)):,g}" if count >= 1 else format_per_cases(fraction)


def name_policy(policy: Policy, summary: CostSummary) -> str:
    if policy.name != CONSTANT:
        return policy.name
    if summary.positive is None:
        return f"always {policy.label}"
    return "flag all" if policy.label == summary.positive else "flag none"


def _format_cost(policy: Policy) -> str:
    return _format_estimate(policy.cost, policy.cost_low, policy.cost_high)


def _format_estimate(*values: float) -> str:
    cost, low, high = unify_notation(*map(format_per_cases, values))
    return cost if low == high else f"{cost} ({low} to {high})"


def _describe_costs(summary: CostSummary) -> str:
    if summary.positive is None:
        return f"The costs are those of your matrix for {len(summary.classes)} classes."
    (caught, missed), (false_alarm, cleared) = summary.matrix
    sentence = (
        f"The positive class is {summary.positive}. Missing such a case (a false negative) costs "
        f"{missed:,g}, and a false alarm (a false positive) costs {false_alarm:,g}."
    )
    if caught or cleared:
        sentence += f" A true positive costs {caught:,g}, and a true negative {cleared:,g}."
    return sentence


def _describe_rule(summary: CostSummary) -> str:
    if not summary.has_rule:
        return (
            "No probabilities are available for this model, so it keeps its own decisions. To "
            "decide by cost, use a model with predict_proba."
        )
    if summary.threshold is None or summary.bayes_threshold is None:
        return "The recommended model predicts the class with the lowest expected cost."
    if not 0 < summary.threshold <= 1:
        return (
            f"The recommended model flags {'no' if summary.threshold else 'every'} case: its "
            "probabilities do not separate the classes well enough to do better at these costs."
        )
    sentence = (
        f"The recommended model flags a case if its probability of {summary.positive} is at least "
        f"{summary.threshold:.15g}"
    )
    if abs(summary.threshold / summary.bayes_threshold - 1) < 0.01:
        return f"{sentence}, the break-even point of these costs."
    return (
        f"{sentence}. Its probabilities are miscalibrated: out of fold, that corresponds to a true "
        f"probability of {format_number(summary.bayes_threshold, 3)}, the break-even point of "
        "these costs."
    )


def _describe_outcomes(summary: CostSummary) -> str:
    (caught, missed), (false_alarms, _) = summary.policies[0].confusion
    return (
        f"Of {CASE_COUNT:,} cases, {format_case_count(caught + missed)} are positive. It catches "
        f"{format_case_count(caught)} of them, misses {format_case_count(missed)}, and raises "
        f"{format_case_count(false_alarms)} false alarms."
    )


def _describe_saving(summary: CostSummary) -> list[str]:
    recommended, current = summary.policies[:2]
    sentence = f"Its decisions cost {_format_cost(recommended)} {PER_CASES}"
    if recommended.confusion == current.confusion:
        return [f"{sentence}, the same as the current ones."]
    sentence += f", and the current ones {format_per_cases(current.cost)}."
    if summary.saving_low <= 0 <= summary.saving_high:
        return [f"{sentence} The difference is not significant."]
    if summary.saving < 0:
        return [f"{sentence} The current ones are significantly cheaper on these rows."]
    saving = _format_estimate(summary.saving, summary.saving_low, summary.saving_high)
    fraction = format_percent(summary.saving / current.cost)
    return [f"{sentence} That saves {saving}, or {fraction}."]


def _describe_constant(summary: CostSummary) -> str:
    best = summary.best_constant
    if summary.positive is None:
        sentence = (
            f"Without a model, always predicting {best.label} is cheapest, at "
            f"{format_per_cases(best.cost)}."
        )
    else:
        flag_all, flag_none = (format_per_cases(policy.cost) for policy in summary.policies[2:])
        sentence = f"Without a model, flagging all costs {flag_all}, and flagging none {flag_none}."
    if best.cost <= summary.cost:
        sentence += " At these costs, the model does no better."
    return sentence


def _build_table(summary: CostSummary) -> TextTable:
    is_binary = summary.positive is not None
    policies = summary.policies if is_binary else (*summary.policies[:2], summary.best_constant)
    rows = []
    for policy in policies:
        confusion = policy.confusion
        correct = sum(row[index] for index, row in enumerate(confusion))
        counts = [*confusion[0], confusion[1][0]] if is_binary else [correct, max(1 - correct, 0)]
        cells = [*map(format_case_count, counts), _format_cost(policy)]
        rows.append([name_policy(policy, summary), *cells])
    outcomes = ["caught", "missed", "false alarms"] if is_binary else ["correct", "wrong"]
    title = f"Decisions {PER_CASES}, from the {summary.rows:,} rows that were tested out of fold"
    return TextTable(title, ["decisions", *outcomes, "cost"], rows, highlighted_index=0)
