"""Finding the rules that match a situation."""
