"""Multi-step learning with Gymnasium."""
