"""The typed records that a result stores, and their text in `text/`.

Records are saved as JSON, with their field names as keys. They hold no model and no data row.
"""
