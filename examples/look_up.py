"""Predict what a user will write at a venue: python examples/look_up.py USER VENUE

Set TIPCAST_URL and TIPCAST_TOKEN for a service other than the local one.
"""

import sys

import tipcast

user, venue = sys.argv[1:]
prediction = tipcast.Client().suggest_topics(user, venue)
for topic in prediction.topics:
    print(f"{topic.probability:4.0%}  {topic.label} ({topic.sentiment})")
print("Likely words:", ", ".join(entry.word for entry in prediction.words))
