"""Where a step's sample and action come from."""
