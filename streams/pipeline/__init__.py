"""The batch pipeline, from records to the model. Kafka and the embedded queue both drive it."""
