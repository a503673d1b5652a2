"""tipcast's Python API: `Client` for a running service, and functions that need no server.

Importing this package loads neither NumPy, Arrow nor the models; functions load them on first use.
"""

from tipcast.client import Client
from tipcast.errors import ApiError, ServiceUnavailableError
from tipcast.result_types import Result, ResultList
from tipcast.text_analysis import classify_texts, group_texts
from tipcast.topic_model import FittedTopicModel, fit_topics

__all__ = [
    "ApiError",
    "Client",
    "FittedTopicModel",
    "Result",
    "ResultList",
    "ServiceUnavailableError",
    "classify_texts",
    "fit_topics",
    "group_texts",
]
