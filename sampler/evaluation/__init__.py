"""The experiment of Lu et al. (2016) on any file of tips. The service does not use this."""
