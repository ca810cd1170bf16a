"""Parsers for the text of cells: numbers, dates, times, codes and missing values."""
