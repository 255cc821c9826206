"""Which model answers for each role, and where it is served."""

from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from rubric_opt.core.record import Record

Role = Literal["judge", "meta_judge", "reflector"]
ROLES: tuple[Role, ...] = ("judge", "meta_judge", "reflector")
DEFAULT_MODEL = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_CONCURRENCY = 16


class Endpoint(Record):
    """One model with its sampling settings. It holds no key, so it is safe to store."""

    model: str = DEFAULT_MODEL
    base_url: str | None = None
    temperature: float = 0.0
    max_tokens: int | None = None
    """Room for a reply, thinking included; unset leaves it to the role."""
    reasoning_effort: str | None = None
    key_variable: str = "RUBRIC_OPT_API_KEY"
    """The environment variable that holds this endpoint's key."""

    @property
    def embedded(self) -> bool:
        """Whether the model runs in this process."""
        return self.model.startswith("local/")

    @property
    def name(self) -> str:
        """The model's name without `openai/` or `local/`."""
        return self.model.partition("/")[2]


class ModelOptions(Record):
    """Model settings from one source: criterion.toml, the environment, flags or Python."""

    model: str | None = None
    base_url: str | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_tokens: int | None = Field(default=None, ge=1)
    reasoning_effort: str | None = None
    reflector_model: str | None = None
    reflector_base_url: str | None = None
    meta_model: str | None = None
    meta_base_url: str | None = None
    concurrency: int | None = Field(default=None, ge=1, le=1024)
    context_tokens: int | None = Field(default=None, ge=1024)
    """The Reflector's context window, which the focus set is packed to."""
    prices: dict[str, tuple[float, float]] | None = None
    """Dollars per million input and output tokens, by model."""

    @field_validator("model", "reflector_model", "meta_model")
    @classmethod
    def _names_an_engine(cls, model: str | None) -> str | None:
        engine, _, name = (model or "").partition("/")
        if model is not None and (engine not in ("openai", "local") or not name):
            raise ValueError(f"{model!r} must be openai/NAME or local/HUB_ID_OR_FOLDER")
        return model

    @field_validator("base_url", "reflector_base_url", "meta_base_url")
    @classmethod
    def _is_a_plain_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("a base URL starts with http:// or https://")
        # Base URLs are stored and logged.
        if parts.username or parts.password or parts.query:
            raise ValueError("a base URL cannot hold a password or query; use RUBRIC_OPT_API_KEY")
        # Providers' pages often give the whole address.
        return url.rstrip("/").removesuffix("/chat/completions")

    def over(self, weaker: "ModelOptions") -> Self:
        """These settings, with the gaps filled from a weaker source."""
        return type(self)(**(weaker.model_dump() | self.model_dump(exclude_none=True)))

    def endpoint(self, role: Role = "judge") -> Endpoint:
        """The role's endpoint. A role with no model or URL of its own uses the judge's."""
        model = self.model or DEFAULT_MODEL
        settings: dict[str, Any] = {"base_url": self.base_url}
        own_model, own_url, own_key = {
            "judge": (None, None, ""),
            "meta_judge": (self.meta_model, self.meta_base_url, "RUBRIC_OPT_META_API_KEY"),
            "reflector": (
                self.reflector_model,
                self.reflector_base_url,
                "RUBRIC_OPT_REFLECTOR_API_KEY",
            ),
        }[role]
        if role == "judge":
            sampling = {"temperature", "max_tokens", "reasoning_effort"}
            settings |= self.model_dump(include=sampling, exclude_none=True)
        if own_url:
            settings |= {"base_url": own_url, "key_variable": own_key}
        endpoint = Endpoint(model=own_model or model, **settings)
        return endpoint.model_copy(update={"base_url": None}) if endpoint.embedded else endpoint
