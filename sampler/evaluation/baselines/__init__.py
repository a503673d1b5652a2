"""The comparison models of Lu et al. (2016), and unigram baselines."""
