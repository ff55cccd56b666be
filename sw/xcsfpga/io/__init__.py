"""From files and data frames to described columns of values."""
