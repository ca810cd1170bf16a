"""Jobs: an engine fitted to the training sets of a splitter, each with its accumulator."""
