import pytest
from sklearn.utils import estimator_checks


@pytest.fixture
def check_estimator(monkeypatch):
    """scikit-learn's checks, none of which may be skipped."""
    # Without this, its check of the array API skips itself.
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")

    def check(estimator):
        results = estimator_checks.check_estimator(estimator)
        assert [each["check_name"] for each in results if each["status"] != "passed"] == []

    return check
