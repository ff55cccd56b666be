"""The hashes that name checkpoints and a sweep's runs.

A file is found again by its name, so what is hashed, and the words that it is hashed under, must
stay the same from release to release.
"""

from typing import Any

from xcsfpga.parameters import Parameters
from xcsfpga.state import RNGS
from xcsfpga.storage import documents
from xcsfpga.training.job import Job

ALWAYS_HASHED = frozenset(
    (
        "population_size",
        "beta",
        "alpha",
        "epsilon_0",
        "nu",
        "theta_ga",
        "chi",
        "mu",
        "p_hash",
        "tau",
        "theta_del",
        "delta",
        "theta_sub",
    )
)


def hashed_parameters(parameters: Parameters) -> dict[str, Any]:
    """Any parameter beyond `ALWAYS_HASHED` counts only when it is not at its default."""
    changed = parameters.model_dump(mode="json", exclude_defaults=True)
    return parameters.model_dump(mode="json", include=set(ALWAYS_HASHED)) | changed


def job_key(job: Job) -> str:
    """A hash of all that decides a job's course. Its length and its feed do not."""
    state = job.state
    start = {
        "inputs": state.inputs,
        "actions": state.actions,
        "parameters": hashed_parameters(state.parameters),
        "steps": state.steps,
        "cursor": state.cursor,
        "streams": {label: state.rngs[name] for name, label in RNGS.items()},
        "rules": {str(slot): rule for slot, rule in state.rules.items()},
        "owners": state.micro_slots,
        "free": state.free,
        "voting": state.voting,
    }
    if state.pending:
        start["pending"] = state.pending
    if state.guide:
        start["guide"] = state.guide
    return documents.checksum([start, job.sampler.rng, job.sampler.source.digest()])
