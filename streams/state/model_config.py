"""The settings that a learned model depends on, which only a rebuild can change."""

import hashlib

from pydantic import BaseModel, Field, field_validator

from sampler.config import MAX_TOPICS, ModelName, TopicModelConfig
from streams.errors import FatalStateError


class ModelConfigUpdate(BaseModel):
    """The model settings to change. Omitted settings keep their values."""

    model: ModelName | None = None
    topics: int | None = Field(None, ge=1, le=MAX_TOPICS)
    #: The content of the user's lexicon file.
    lexicon: str | None = Field(None, max_length=900_000)
    replace_lexicon: bool | None = None

    @field_validator("lexicon")
    @classmethod
    def _validate_lexicon(cls, lexicon: str | None) -> str | None:
        """Reject an invalid lexicon before it is queued for every worker."""
        if lexicon:
            from language.sentiment import Lexicon

            Lexicon(lexicon, replace=True)
        return lexicon


class ModelConfig(BaseModel, frozen=True):
    """The field names are stored in checkpoints and are part of `config_hash`."""

    model: ModelName = TopicModelConfig.model
    topics: int = TopicModelConfig.topic_count
    lexicon: str = ""
    replace_lexicon: bool = False
    #: The log timestamp, in milliseconds, of the last rebuild request.
    revision: int = 0

    @property
    def config_hash(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]

    def apply_update(self, update: ModelConfigUpdate, revision: int = 0) -> "ModelConfig":
        return ModelConfig(
            **vars(self) | update.model_dump(exclude_none=True) | {"revision": revision}
        )

    def check_compatible(self, requested: ModelConfigUpdate) -> None:
        """Raise `FatalStateError` if `requested` contradicts this stored config."""
        for name, value in requested.model_dump(exclude_none=True).items():
            if (stored := getattr(self, name)) != value:
                option = "--" + name.replace("_", "-")
                setting = "another --lexicon" if name == "lexicon" else f"{option} {stored}"
                raise FatalStateError(
                    f"The checkpoints were learned with {setting}. Omit {option}, or run "
                    f"`tipcast rebuild` with it to refit from the retained tips."
                )
