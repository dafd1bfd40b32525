"""The public estimators, in the style of scikit-learn."""
