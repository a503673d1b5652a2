from streams.log import Partition
from streams.worker.purge import ERASED_TOPICS, Purge, PurgePhase

TIPS = Partition("tips", 0)


def start_purge(offset, end_offset):
    purge = Purge()
    purge.request_purge()
    purge.record_offsets({TIPS: offset}, {TIPS: end_offset})
    return purge


def list_erased_topics(purge):
    topics = []
    while purge.is_erasing:
        topic, offset = purge.get_erasure_position()
        topics += [topic] * (offset == 7)
        purge.record_erasure(None if offset else 7)
    return tuple(topics)


def test_log_is_erased_after_draining_and_two_checkpoints():
    purge = start_purge(offset=5, end_offset=10)
    purge.record_checkpoint(is_caught_up=False)
    assert purge.phase is PurgePhase.DRAINING
    purge.record_offsets({TIPS: 10}, {TIPS: 99})
    purge.record_checkpoint(is_caught_up=False)
    assert (purge.needs_checkpoint, purge.is_erasing) == (True, False)
    purge.record_checkpoint(is_caught_up=False)
    assert (list_erased_topics(purge), purge.is_pending) == (ERASED_TOPICS, False)


def test_request_after_the_first_checkpoint_follows_without_delaying_the_purge():
    purge = start_purge(offset=0, end_offset=0)
    purge.record_checkpoint(is_caught_up=True)
    purge.request_purge()
    purge.record_checkpoint(is_caught_up=True)
    assert list_erased_topics(purge) == ERASED_TOPICS
    purge.record_offsets({TIPS: 0}, {TIPS: 0})
    assert purge.needs_checkpoint


def test_draining_ends_if_the_topic_is_recreated():
    purge = start_purge(offset=5, end_offset=10)
    purge.record_offsets({TIPS: 0}, {TIPS: 0})
    assert purge.needs_checkpoint
