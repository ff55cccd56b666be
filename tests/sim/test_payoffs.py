"""Payoffs other than all or nothing, over the link: regression and the layered multiplexer."""

import pytest
from sklearn.datasets import make_friedman1

from xcsfpga import XCSRegressor, training
from xcsfpga.cli.callbacks import UseFeed
from xcsfpga.devices.base import Feed
from xcsfpga.sources import find_problem

SIM = "sim:ulx3s-12f"
X, Y = make_friedman1(300, n_features=5, noise=1, random_state=0)


@pytest.mark.parametrize(
    ("feed", "selection"), [(Feed.REPLAY, "tournament"), (Feed.STREAM, "roulette")]
)
def test_a_regressor_equals_cpu(feed, selection):
    settings = {"max_bits": 20, "population_size": 40, "n_steps": 1500, "selection": selection}
    cpu = XCSRegressor(**settings, random_state=0).fit(X, Y)
    sim = XCSRegressor(**settings, random_state=0, device=SIM).fit(X, Y, callbacks=[UseFeed(feed)])
    assert sim.result_.feed == feed and sim.state_ == cpu.state_
    for model in sim, cpu:
        model.partial_fit(X[:30], Y[:30] + 5)
    assert sim.state_ == cpu.state_ and cpu.unmatched(X).any()
    assert (sim.predict(X) == cpu.predict(X)).all()


def test_graded_payoffs_equal_cpu():
    job = training.Job.new(find_problem("layered-mux6"), steps=200)
    assert training.run(job, SIM).progress == training.run(job).progress
