"""What a result points out: data-quality issues, error analysis, remedies and advice."""
