"""The population, and the other memories that the stages share."""
