"""Model names, bounds and configuration of the topic model. Imports nothing heavy."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

ModelName = Literal["default", "vlda", "ulda", "alda", "aslda"]
MODEL_NAMES: tuple[ModelName, ...] = get_args(ModelName)

MAX_TOPICS = 1024
MAX_MIN_WORD_USERS = 10
SECONDS_PER_DAY = 86_400

# Values of the switch variable, which selects the distribution that emits a token.
VENUE, USER, SENTIMENT, VENUE_UNIGRAM, USER_UNIGRAM = range(5)


class ModelVariant(NamedTuple):
    """A topic model, defined by the values that its switch variable can take."""

    name: ModelName
    switches: tuple[int, ...]

    @property
    def is_extended(self) -> bool:
        """Whether this is the default model, rather than one of Lu et al. (2016).

        It has entity unigrams, fitted priors, averaged counts, spam weights, and predicts by
        fold-in and a trained network instead of the paper's equation 6.
        """
        return VENUE_UNIGRAM in self.switches


_VARIANTS = (
    ModelVariant("default", (VENUE, USER, SENTIMENT, VENUE_UNIGRAM, USER_UNIGRAM)),
    ModelVariant("vlda", (VENUE,)),
    ModelVariant("ulda", (USER,)),
    ModelVariant("alda", (VENUE, USER)),
    ModelVariant("aslda", (VENUE, SENTIMENT)),
)


def get_variant(name: str) -> ModelVariant:
    """Return the variant called `name`. Raise `ValueError` if it is not in `MODEL_NAMES`."""
    for variant in _VARIANTS:
        if variant.name == name:
            return variant
    raise ValueError(f"model must be one of {', '.join(MODEL_NAMES)}, not {name!r}")


@dataclass(frozen=True)
class TopicModelConfig:
    model: ModelName = "default"
    topic_count: int = 48
    half_life_days: float | None = None
    #: A word is shown only after this many distinct users have written it.
    min_word_users: int = 3
    seed: int = 0
    #: Rules that extend the built-in `WordFilter`.
    word_filter: str = ""

    def __post_init__(self) -> None:
        get_variant(self.model)
        if not 1 <= self.topic_count <= MAX_TOPICS:
            raise ValueError(f"topics must be from 1 to {MAX_TOPICS}, not {self.topic_count}")
        if self.half_life_days is not None and not 0 < self.half_life_days < math.inf:
            raise ValueError(f"half_life_days must be above 0, not {self.half_life_days}")
        if not 1 <= self.min_word_users <= MAX_MIN_WORD_USERS:
            raise ValueError(
                f"min_word_users must be from 1 to {MAX_MIN_WORD_USERS}, not {self.min_word_users}"
            )
        if self.seed < 0:
            raise ValueError(f"seed must not be negative, not {self.seed}")

    @property
    def variant(self) -> ModelVariant:
        return get_variant(self.model)

    @property
    def half_life(self) -> float | None:
        """The half-life in seconds, or None if documents do not decay."""
        return None if self.half_life_days is None else self.half_life_days * SECONDS_PER_DAY

    @property
    def decay(self) -> float:
        """The decay rate, in halvings per second."""
        return 1 / self.half_life if self.half_life else 0.0
