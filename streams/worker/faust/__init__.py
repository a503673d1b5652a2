"""The Faust app and its Kafka driver, which hold the consumer group membership."""
