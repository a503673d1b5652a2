"""The documented limits on input. Input past a limit is rejected before it is processed."""

MAX_TEXT_CHARACTERS = 30_000  # a Yelp review has at most 5,000 and a post on X 25,000
MAX_ID_CHARACTERS = 256
MAX_NAME_CHARACTERS = 512
MAX_NAMES = 1_000  # a venue's categories or handles
MAX_PASSTHROUGH_BYTES = 10_000  # an event's passthrough values, as JSON
MAX_EVENT_BYTES = 1_000_000  # one Kafka record; about the brokers' default limit
MAX_BODY_BYTES = 16 * 2**20  # one HTTP request, or one record of a file
MAX_BATCH_EVENTS = 50_000
MAX_NESTING = 200  # the limit of pydantic's JSON parser
