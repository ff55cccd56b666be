"""Brings the plain JSON of an older document up to today's format."""

from typing import Any

Plain = dict[str, Any]


def from_format_1(noun: str, content: Plain) -> Plain:
    """The format 2 form of a model, a checkpoint or a sweep's run. A run did not change."""
    if noun == "checkpoint":
        return _progress(content)
    if noun == "model":
        return _model(content)
    return content


def _model(model: Plain) -> Plain:
    upgrade = {"xcs": _progress, "agent": _agent}.get(model["algorithm"])
    if upgrade is None or model["learned"] is None:
        return model
    return model | {"learned": upgrade(model["learned"])}


def _progress(progress: Plain) -> Plain:
    return _renamed(progress, sample_stream="sample_rng") | {"state": _state(progress["state"])}


def _agent(agent: Plain) -> Plain:
    return _renamed(agent, senses="observations") | {
        "policy": _renamed(agent["policy"], explore_stream="explore_rng"),
        "state": _state(agent["state"]),
    }


def _state(state: Plain) -> Plain:
    rngs = {name.replace("_stream", "_rng"): rng for name, rng in state["streams"].items()}
    return _renamed(state, owners="micro_slots", streams="rngs") | {"rngs": rngs}


def _renamed(plain: Plain, **new_names: str) -> Plain:
    return {new_names.get(key, key): value for key, value in plain.items()}
