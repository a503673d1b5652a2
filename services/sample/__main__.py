"""Print one kind of the sample's events as JSON Lines, for `tipcast send KIND -`."""

import argparse
import json

from services.sample import generate_sample_events

if __name__ == "__main__":
    events = generate_sample_events()
    parser = argparse.ArgumentParser(prog="python -m services.sample", description=__doc__)
    parser.add_argument("kind", choices=events)
    for event in events[parser.parse_args().kind]:
        print(json.dumps(event))
