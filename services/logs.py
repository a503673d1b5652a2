"""Structured logs: one JSON object a line, on standard error."""

import logging
from datetime import UTC, datetime

import orjson

#: Extra fields that identify the record that an error concerns.
RECORD_FIELDS = ("topic", "partition", "offset")
#: These log every retry, and credentials at debug level. tipcast logs each outage itself.
LIBRARY_LOGGERS = (
    "aiokafka",
    "kafka",
    "faust",
    "mode",
    "httpx",
    "numba",
    "aiobotocore",
    "botocore",
    "s3fs",
)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().encode(errors="replace").decode(),
        }
        entry |= {name: getattr(record, name) for name in RECORD_FIELDS if hasattr(record, name)}
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return orjson.dumps(entry, option=orjson.OPT_UTC_Z).decode()


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    for name in LIBRARY_LOGGERS:
        logging.getLogger(name).setLevel(logging.WARNING if level == "debug" else logging.CRITICAL)
