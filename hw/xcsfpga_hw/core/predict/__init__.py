"""From the matching rules to a forecast."""
