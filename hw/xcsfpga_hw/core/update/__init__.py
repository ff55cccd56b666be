"""The two passes that update an action set."""
