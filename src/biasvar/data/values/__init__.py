"""The values of one column: their type, missing values, parsing and encoding."""
