"""Events, the batch pipeline, the Faust worker, queues, checkpoints and publishing."""
