"""Cross-validation of the suggestion classifiers and their baselines."""
