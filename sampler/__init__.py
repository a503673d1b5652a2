"""Topic models: counts, Gibbs kernels, priors, prediction and evaluation."""
