"""Write a tip to Kafka: python examples/produce_tips.py [HOST:PORT [TOPIC]]"""

import json
import sys

from kafka import KafkaProducer

servers = sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:9092"
topic = sys.argv[2] if len(sys.argv) > 2 else "tips"

# With an id, and the same key each time, a tip that is sent twice counts once.
tip = {"id": "example-1", "user": "u1", "venue": "harbor-oyster-bar", "text": "Get the chowder."}

producer = KafkaProducer(bootstrap_servers=servers)
written = producer.send(topic, json.dumps(tip).encode(), key=tip["venue"].encode()).get(30)
producer.close()
print(f"Wrote to {written.topic}, partition {written.partition}, offset {written.offset}")
