"""Error budgets: the samples, the measuring and the search of the passes that trade precision for size."""
