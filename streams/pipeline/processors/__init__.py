"""One processor for each input event type. To add a type, subclass `Processor` and list it."""

from streams.pipeline.processors.base import Processor
from streams.pipeline.processors.check_ins import CheckInProcessor
from streams.pipeline.processors.compacted import (
    CorrectionProcessor,
    FriendProcessor,
    VenueProcessor,
)
from streams.pipeline.processors.texts import TipProcessor, TweetProcessor

PROCESSORS: dict[str, Processor] = {
    processor.event_type: processor
    for processor in (
        # `BroadcastState` applies deletions. Their processor only rejects invalid records.
        Processor("deletions"),
        VenueProcessor("venues"),
        FriendProcessor("friends"),
        TipProcessor("tips"),
        TweetProcessor("tweets"),
        CorrectionProcessor("corrections"),
        CheckInProcessor("check-ins"),
    )
}
