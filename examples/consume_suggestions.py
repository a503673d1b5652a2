"""Follow the suggestions on Kafka: python examples/consume_suggestions.py [HOST:PORT [TOPIC]]"""

import json
import sys

from kafka import KafkaConsumer

servers = sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:9092"
topic = sys.argv[2] if len(sys.argv) > 2 else "suggestion-tweets"

# A worker that restarts may write a suggestion again, under the same id.
seen = set()
for record in KafkaConsumer(topic, bootstrap_servers=servers, auto_offset_reset="earliest"):
    suggestion = json.loads(record.value)
    if suggestion["id"] not in seen:
        seen.add(suggestion["id"])
        print(f"{suggestion['target']!r} is asked for {suggestion['aspect']!r}", flush=True)
