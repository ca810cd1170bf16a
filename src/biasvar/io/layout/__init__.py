"""Locating a table in a file's rows: header, comments, footer, sections and saved index."""
