import json
import os
import subprocess
import sys

import pytest

from services.sample import generate_sample_events
from streams.events.ingestion import serialize_events

EVENTS = generate_sample_events()


@pytest.mark.parametrize("event_type", EVENTS)
def test_every_event_is_valid(event_type):
    batch = serialize_events(event_type, EVENTS[event_type], None)
    assert (batch.accepted_count, batch.rejected) == (len(EVENTS[event_type]), [])


def test_another_process_writes_the_same_tips():
    command = [sys.executable, "-m", "services.sample", "tips"]
    lines = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": "1"})
    assert [json.loads(line) for line in lines.splitlines()] == EVENTS["tips"]


def test_every_venue_has_tips_and_a_handle_of_its_own():
    venues = EVENTS["venues"]
    assert {tip["venue"] for tip in EVENTS["tips"]} == {venue["venue"] for venue in venues}
    assert len({venue["handles"][0] for venue in venues}) == len(venues) == 80


def test_some_users_are_known_by_their_friends_alone():
    authors = {tip["user"] for tip in EVENTS["tips"]}
    assert {"u400"} <= {event["user"] for event in EVENTS["friends"]} - authors
    assert "u17" in authors


def test_a_topic_trends_in_the_autumn():
    months = [tip["time"][5:7] for tip in EVENTS["tips"] if "matcha" in tip["text"].lower()]
    assert min(months) == "09"
    assert months.count("12") > 2 * months.count("10")
