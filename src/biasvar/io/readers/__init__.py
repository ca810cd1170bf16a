"""One reader for each file format. Each returns a raw table, indexed by line."""
