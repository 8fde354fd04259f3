"""One country's scorer, for each kind of head that a model folder may name."""
