"""The worker: a thread that learns, publishes and checkpoints, and the Faust app that feeds it."""
