"""The failures and notes that a block of work records beside its numeric results."""

from dataclasses import dataclass, field

from biasvar.utils.errors import Note

# The code of the notes that record a shortcut's fallback to refitting.
FALLBACK_CODE = "fallback"


@dataclass
class BlockLog:
    """The candidates' failures and notes in one block of work.

    `location` describes the training set that is being fitted, for failure messages.
    """

    location: str = ""
    # The first cause of failure for each candidate's label.
    failures: dict[str, str] = field(default_factory=dict)
    # The labels of the candidates that each note is about.
    notes: dict[Note, list[str]] = field(default_factory=dict)

    def record_failure(self, label: str, cause: str) -> None:
        self.failures.setdefault(label, f"in {self.location}: {cause}")

    def add_note(self, note: Note, *labels: str) -> None:
        noted_labels = self.notes.setdefault(note, [])
        noted_labels += [label for label in labels if label not in noted_labels]

    def merge(self, later: BlockLog) -> None:
        """Add the entries of a `later` block's log, keeping each candidate's first failure."""
        self.failures = self.failures | later.failures | self.failures
        for note, labels in later.notes.items():
            self.add_note(note, *labels)
