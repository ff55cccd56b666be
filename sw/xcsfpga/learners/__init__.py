"""The scikit-learn estimators: a folder for each, and one registry of them."""
