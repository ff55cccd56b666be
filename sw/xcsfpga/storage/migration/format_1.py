"""From format 1 to format 2."""

from typing import Any

Plain = dict[str, Any]


def from_format_1(noun: str, content: Plain) -> Plain:
    """The format 2 form of a model, a checkpoint or a sweep's run. A run did not change."""
    if noun == "checkpoint":
        return {"job": content["job"], "progress": _progress(content)}
    if noun == "model":
        return _model(content)
    return content


def _model(model: Plain) -> Plain:
    learned = model["learned"]
    if model["algorithm"] == "xcs":
        learned = {"progress": _progress(learned)}
        model = model | {"settings": model["settings"] | {"learning": "reinforcement"}}
    elif model["algorithm"] == "agent":
        learned = _agent(learned)
    upgraded: Plain = _with_columns(model | {"learned": learned}, model["named_columns"])
    return upgraded


def _with_columns(plain: Any, named: bool) -> Any:
    """With every list of columns upgraded, wherever a learner keeps it."""
    if not isinstance(plain, dict):
        return plain
    plain = {key: _with_columns(value, named) for key, value in plain.items()}
    if "pairs" in plain or not isinstance(plain.get("columns"), list):
        return plain
    cuts = [dict(cut) for cut in plain.get("cuts", ())]
    columns = [
        _column(column, [cut for cut in cuts if cut["column"] == index and cut["test"] == "="])
        | {"named": named}
        for index, column in enumerate(plain["columns"])
    ]
    return plain | {"columns": columns} | ({"cuts": cuts} if cuts else {})


def _column(column: Plain, cuts: list[Plain]) -> Plain:
    """Format 1 kept only the categories that were tested or one of two, and Booleans as text."""
    if column["kind"] == "number":
        return column
    pair = column["pair"]
    truths = [each.strip().title() for each in pair]
    if pair and set(truths) <= {"False", "True"} and len(set(truths)) == len(pair):
        for cut in cuts:
            cut["value"] = cut["value"].strip().title()
        return column | {"kind": "boolean", "pair": truths, "spellings": truths}
    if not pair:
        return column | {"spellings": [cut["value"] for cut in cuts]}
    numerals = any(each[-1:].isdigit() or each in ("False", "True") for each in truths)
    return column | {"spellings": pair, "digests": [], "numerals": numerals}


def _progress(progress: Plain) -> Plain:
    return {"state": _state(progress["state"]), "sample_rng": progress["sample_stream"]}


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
