"""From columns of values to bits: the cuts, how they are chosen, and their wording."""
