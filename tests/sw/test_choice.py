"""`fit` chooses its settings, and calibrates its probabilities, on rows that it holds out."""

import numpy as np
import pytest

from xcsfpga.rules.probabilities import Calibration


@pytest.mark.parametrize("share_right", [0.2, 0.4, 0.7, 0.99])
def test_a_calibration_can_be_as_sure_as_an_accuracy(share_right):
    scores = np.random.RandomState(0).rand(300, 3)
    shares = Calibration.for_accuracy(scores, share_right).probabilities(scores)
    assert shares.max(axis=1).mean() == pytest.approx(max(share_right, 1 / 3), abs=0.002)
    assert (shares.argmax(axis=1) == scores.argmax(axis=1)).all()


def test_rows_that_predict_an_unlikely_class_keep_their_order():
    scores = np.array([[0.4, 0.5], [0.4, 0.6], [0.4, 0.7]])
    rare = Calibration(prior=1).probabilities(scores, [99, 1])[:, 1]
    assert 0.5 < rare[0] < rare[1] < rare[2] < 0.501
