"""Choosing among candidates, by their losses on held-out rows."""

from collections.abc import Callable, Sequence

from xcsfpga.encoding.encoder import Encoder
from xcsfpga.learners.xcs.candidates import Candidate, on_fewer_cuts, slow_candidates
from xcsfpga.learners.xcs.choice import Choice
from xcsfpga.learners.xcs.trials import Trial, Trials

# With more than this share of chance's loss left, there may be something that was not found.
MUCH_LEFT = 0.5


def choose(
    trials: Trials,
    candidates: Sequence[Candidate],
    candidates_on: Callable[[Encoder], list[Candidate]] | None,
) -> tuple[Trial, Choice]:
    """`candidates` run from specific to general. `candidates_on` gives those for other cuts."""
    tried: list[Trial] = []
    for candidate in candidates:
        trial, learning = trials.run(candidate), candidate.parameters.learning
        kin = [each for each in tried if each.candidate.parameters.learning == learning]
        tried.append(trial)
        # Rules that are more general still would do worse yet.
        if any(trials.clearly_lower(each.losses, trial.losses) for each in kin):
            break

    chance = trials.mean(trials.chance)

    def much_left() -> bool:
        return min(trials.mean(each.losses) for each in tried) > MUCH_LEFT * chance

    if candidates_on and much_left() and (encoder := trials.interacting_cuts()):
        tried += map(trials.run, on_fewer_cuts(candidates_on(encoder), encoder))
    # On a small table, the first trials have already seen each row many times.
    learned = any(trials.clearly_lower(each.losses, trials.chance) for each in tried)
    if not learned or (trials.large and much_left()):
        tried += map(trials.run, slow_candidates(candidates))
    best = _best(trials, tried)
    losses = {each.candidate.name: _rounded(trials.mean(each.losses)) for each in tried}
    measure = "squared error" if trials.schema.scale else "log loss"
    name, rows = best.candidate.name, len(best.losses)
    return best, Choice(name, {}, measure, rows, losses, _rounded(chance))


def _best(trials: Trials, tried: Sequence[Trial]) -> Trial:
    """The more of the target is left unexplained, the more a close call goes to general rules."""
    lowest = min(tried, key=lambda each: _rounded(trials.mean(each.losses))).losses
    left = min(trials.mean(lowest) / (trials.mean(trials.chance) or 1), 1)

    def favoured_loss(trial: Trial) -> float:
        doubt = trials.standard_error(trial.losses - lowest)
        return _rounded(trials.mean(trial.losses) - trial.candidate.favour * left * doubt)

    return min(tried, key=favoured_loss)


def _rounded(loss: float) -> float:
    """So that the last digits of a sum, which differ between machines, cannot break a tie."""
    return float(f"{loss:.6g}")
