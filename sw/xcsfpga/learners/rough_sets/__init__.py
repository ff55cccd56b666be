"""Decision-theoretic rough sets: three-way decisions and reducts."""
