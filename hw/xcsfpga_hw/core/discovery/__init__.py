"""Covering, the genetic algorithm, insertion and deletion."""
