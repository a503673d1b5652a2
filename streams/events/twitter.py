"""The parts of X's (Twitter's) v1.1 and v2 payloads that need a join: retweets and `includes`.

API v2 has two spellings of several keys, with "tweet" and with "post". Both are read.
"""

import re
from collections.abc import Iterable
from typing import Any

Payload = dict[str, Any]

#: A record with an object or a list under one of these keys needs `flatten_payload`.
PAYLOAD_KEYS = frozenset(
    [
        *("data", "statuses", "extended_tweet", "retweeted_status"),
        *("note_tweet", "note_post", "referenced_tweets", "referenced_posts"),
    ]
)

_RETWEET_PREFIX = re.compile(r"RT @\w+: ")
# A longer original is copied to its first retweet only, or a small page could expand to gigabytes.
_MAX_REPEATED_CHARACTERS = 1_000


def flatten_payload(payload: Payload) -> Iterable[Any]:
    """Return each tweet of a status or page, without PAYLOAD_KEYS and with its full text."""
    includes = _get_object(payload, "includes")
    originals = {str(tweet.get("id")): tweet for tweet in _get_objects(includes, "tweets", "posts")}
    users = {str(user.get("id")): user for user in _get_objects(includes, "users")}
    tweets = None if _get_full_text(payload) else payload.get("data", payload.get("statuses"))
    if not isinstance(tweets, list):
        tweets = [tweets if isinstance(tweets, dict) else payload]
    return (
        _flatten_tweet(tweet, originals, users) if isinstance(tweet, dict) else tweet
        for tweet in tweets
    )


def _flatten_tweet(
    tweet: Payload, originals: dict[str, Payload], users: dict[str, Payload]
) -> Payload:
    flat = {key: value for key, value in tweet.items() if key not in PAYLOAD_KEYS}
    text = _get_full_text(tweet)
    if original := _find_original(tweet, originals):
        flat["retweeted_id"] = original.get("id_str") or original.get("id")
        author = _get_object(original, "user")
        flat["retweeted_user"] = original.get("author_id") or author.get("id_str", author.get("id"))
        # A retweet's own text is truncated after the prefix is added.
        if isinstance(original_text := _get_full_text(original), str):
            prefix = _RETWEET_PREFIX.match(str(text))
            text = (prefix[0] if prefix else "") + original_text
    if text is not None:
        flat["text"] = text
        flat.pop("full_text", None)
    if user := users.get(str(tweet.get("author_id"))):
        flat["handle"] = user.get("username")
    return flat


def _get_full_text(tweet: Payload) -> object:
    return (
        _get_object(tweet, "extended_tweet").get("full_text")
        or _get_object(tweet, "note_tweet").get("text")
        or _get_object(tweet, "note_post").get("text")
        or tweet.get("full_text")
        or tweet.get("text")
    )


def _find_original(tweet: Payload, originals: dict[str, Payload]) -> Payload:
    for reference in _get_objects(tweet, "referenced_tweets", "referenced_posts"):
        if reference.get("type") in ("retweeted", "reposted"):
            # twarc's flattened files have the original in the reference itself.
            original = originals.get(original_id := str(reference.get("id")), reference)
            if len(str(_get_full_text(original))) > _MAX_REPEATED_CHARACTERS:
                originals.pop(original_id, None)
            return original
    return _get_object(tweet, "retweeted_status")


def _get_object(payload: Payload, key: str) -> Payload:
    value = payload.get(key)
    return value if isinstance(value, dict) else {}


def _get_objects(payload: Payload, *keys: str) -> list[Payload]:
    lists = (payload[key] for key in keys if isinstance(payload.get(key), list))
    return [value for values in lists for value in values if isinstance(value, dict)]
