"""XCS as a scikit-learn estimator."""
