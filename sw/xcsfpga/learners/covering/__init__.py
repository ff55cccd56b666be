"""Covering with balls, and its boosted ensemble."""
