"""A dictionary model of identity, edits and deletions, for the stateful property test."""

from collections import Counter
from dataclasses import dataclass, field


def get_identity(event_type, event):
    return event_type, event.get("venue"), event["id"]


@dataclass
class Reference:
    #: The current version of each retained tip and tweet, by identity.
    events: dict = field(default_factory=dict)
    #: The texts that each identity has had, deleted or not.
    versions: dict = field(default_factory=dict)
    #: The label of each corrected text.
    corrections: dict = field(default_factory=dict)
    #: (id, venue) pairs; a venue of None stands for every venue, and for tweets.
    deleted_ids: set = field(default_factory=set)
    deleted_texts: set = field(default_factory=set)
    counters: Counter = field(default_factory=Counter)

    def add_event(self, event_type, event):
        identity = get_identity(event_type, event)
        texts = self.versions.setdefault(identity, [])
        self.counters["duplicates" if texts else event_type] += 1
        if event["text"] not in texts:
            self.counters["edits"] += bool(texts)
            is_deleted = self.deleted_ids & {(event["id"], None), (event["id"], event.get("venue"))}
            if not is_deleted and (not texts or identity in self.events):
                self.events[identity] = event
            else:
                self.deleted_texts.add(event["text"])
            texts.append(event["text"])

    def forget_user(self, user):
        self._remove_events(lambda event: user in (event["user"], event.get("original_user")))

    def forget_tip(self, event_id, venue):
        self.deleted_ids.add((event_id, venue))
        self._remove_events(
            lambda event: event["id"] == event_id and venue in (None, event.get("venue"))
        )

    def list_texts(self, event_type):
        return sorted(event["text"] for key, event in self.events.items() if key[0] == event_type)

    def _remove_events(self, predicate):
        for identity, event in list(self.events.items()):
            if predicate(event) or event.get("original_text") in self.deleted_texts:
                del self.events[identity]
                self.deleted_texts.update(self.versions[identity])
                for text in self.versions[identity]:
                    self.corrections.pop(text, None)
