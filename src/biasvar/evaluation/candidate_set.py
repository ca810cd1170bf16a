"""The candidates of one call, with the loss and the engines chosen for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.dataset import Dataset
from biasvar.fitting.engines.base import Engine, OutputSpec
from biasvar.fitting.engines.dispatch import select_engines
from biasvar.metrics.losses import BRIER, LOSSES, SQUARED, ZERO_ONE, get_loss
from biasvar.metrics.losses.base import Loss
from biasvar.models.builtin import BuiltinGrid
from biasvar.models.candidate_grid import Candidate, CandidateGrid
from biasvar.utils.checks import check_choice
from biasvar.utils.errors import InputError, Note, format_list
from biasvar.utils.options import Options

TASKS = ("regression", "classification")


def resolve_task(grids: Sequence[CandidateGrid], loss: str | None, task: str | None) -> str | None:
    """Return the task that `grids`, `loss` and `task` agree on, or None if none implies one."""
    model_tasks = {grid.task for grid in grids} - {None}
    if len(model_tasks) > 1:
        raise InputError("The models mix regressors and classifiers. Compare one kind at a time.")
    by_source = {
        "the model": next(iter(model_tasks), None),
        f"the loss {loss!r}": None if loss is None else get_loss(loss).task,
        "the target": None if task is None else check_choice(task, "task", TASKS),
    }
    implied = {source: name for source, name in by_source.items() if name}
    if len(set(implied.values())) > 1:
        conflict = ", but ".join(f"{source} is for {name}" for source, name in implied.items())
        raise InputError(f"{conflict[0].upper()}{conflict[1:]}. Change one of them.")
    return next(iter(implied.values()), None)


def has_builtin(grids: Sequence[CandidateGrid]) -> bool:
    return any(isinstance(grid, BuiltinGrid) for grid in grids)


@dataclass(frozen=True, eq=False)
class CandidateSet:
    """Grids of candidates, indexed by label. An engine fits some or all of one grid."""

    grids: list[CandidateGrid]
    engines: list[Engine]
    loss: Loss
    output_spec: OutputSpec
    options: Options
    # Warnings about the unfitted models.
    notes: Sequence[Note]

    @classmethod
    def from_grids(
        cls,
        grids: Sequence[CandidateGrid],
        data: Dataset,
        columns: tuple[ColumnProfile, ...] | None,
        options: Options,
        *,
        is_training_data: bool = True,
    ) -> CandidateSet:
        """Prepare `grids` for `data`, choose their loss and engines, and check them.

        `columns` profiles the features for built-in models. In a simulation, `data` holds the
        test points, and `is_training_data` is False.
        """
        grids = _prepare_grids(grids, data, columns, options.loss)
        loss = _choose_loss(grids, data.labels is not None, options.loss).bind_target(data.y)
        output_spec = OutputSpec(data.labels, loss.needs_probabilities)
        engines = [
            engine
            for grid in grids
            for engine in select_engines(grid, output_spec, data, options.engine)
        ]
        training_data = data if is_training_data else None
        notes = dict.fromkeys(note for grid in grids for note in grid.check_unfitted(training_data))
        return cls(grids, engines, loss, output_spec, options, tuple(notes))

    def __len__(self) -> int:
        return sum(map(len, self.grids))

    def __getitem__(self, label: str) -> Candidate:
        grid, index = self.locate(label)
        return grid.candidates[index]

    @cached_property
    def locations(self) -> dict[str, tuple[CandidateGrid, int]]:
        """By label: the candidate's grid, and its index there."""
        return {
            label: (grid, index) for grid in self.grids for index, label in enumerate(grid.labels)
        }

    @property
    def uses_only_shortcuts(self) -> bool:
        """Whether every engine works on a float matrix, and so fits quickly."""
        return all(engine.needs_numeric_input for engine in self.engines)

    def locate(self, label: str) -> tuple[CandidateGrid, int]:
        return self.locations[label]

    def extract_grid(self, label: str) -> CandidateGrid:
        """Return a grid of only the candidate `label`."""
        grid, index = self.locate(label)
        return grid.select_candidate(index)

    def list_labels_by_priority(self) -> list[str]:
        """Order the labels so that any leading part spans all grids, and the range of each."""

        def get_rank(label: str) -> int:
            # Reversing the bits of the indices gives the order 0, 4, 2, 6, 1, 5, 3, 7.
            grid, index = self.locate(label)
            return int(f"{index:0{(len(grid) - 1).bit_length()}b}"[::-1], 2)

        return sorted(self.locations, key=get_rank)

    def sort_by_candidate[T](self, by_label: Mapping[str, T]) -> dict[str, T]:
        """Sort `by_label` into the candidates' order, which the engines' may differ from."""
        return {label: by_label[label] for label in self.locations if label in by_label}

    def select_candidate(self, label: str, data: Dataset) -> CandidateSet:
        """Return only the candidate `label`, with an engine for `data`."""
        grid = self.extract_grid(label)
        engines = select_engines(grid, self.output_spec, data, self.options.engine)
        return replace(self, grids=[grid], engines=engines)

    def with_scores(self) -> CandidateSet:
        """Return the candidates with engines that give ranking scores beside the classes."""
        from biasvar.fitting.engines.refit import RankingRefit

        reason = "a metric needs scores beside the predicted classes"
        grids = map(self.extract_grid, self.locations)
        engines: list[Engine] = [RankingRefit(grid, self.output_spec, reason) for grid in grids]
        return replace(self, engines=engines)

    def with_decisions(self, labels: Sequence[str]) -> CandidateSet:
        """Return only these candidates, with engines that give decision_function's values."""
        from biasvar.fitting.engines.refit import DecisionRefit

        reason = "a metric needs decision_function"
        grids = [self.extract_grid(label) for label in labels]
        engines: list[Engine] = [DecisionRefit(grid, self.output_spec, reason) for grid in grids]
        return replace(self, grids=grids, engines=engines)


def _prepare_grids(
    grids: Sequence[CandidateGrid],
    data: Dataset,
    columns: tuple[ColumnProfile, ...] | None,
    loss_name: str | None,
) -> list[CandidateGrid]:
    task = TASKS[data.labels is not None]
    if loss_name and get_loss(loss_name).needs_positive:
        task = loss_name  # built-in models minimize that deviance
    prepared = (grid.prepare_for_table(task, data.X, columns) for grid in grids)
    return [
        grid.with_target_scaling(data.y, task) if isinstance(grid, BuiltinGrid) else grid
        for grid in prepared
    ]


def _choose_loss(grids: list[CandidateGrid], is_classification: bool, name: str | None) -> Loss:
    if not is_classification:
        return LOSSES[name] if name else SQUARED
    without_probabilities = [
        label
        for grid in grids
        for index, label in enumerate(grid.labels)
        if not grid.has_predict_proba(index)
    ]
    if not name:
        return ZERO_ONE if without_probabilities else BRIER
    if without_probabilities and LOSSES[name].needs_probabilities:
        raise InputError(
            f"The {name} loss scores probabilities, which {format_list(without_probabilities)} "
            "cannot give. Use the loss zero_one."
        )
    return LOSSES[name]
