"""Merging model settings: criterion.toml, then the live version, the environment, the caller."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from rubric_opt.core.endpoint import DEFAULT_MODEL, Endpoint, ModelOptions
from rubric_opt.core.errors import InputError
from rubric_opt.core.record import first_problem

SAMPLING = ("temperature", "max_tokens", "reasoning_effort")
_SERVERS = {
    "model": "base_url",
    "reflector_model": "reflector_base_url",
    "meta_model": "meta_base_url",
}


def as_settings(endpoint: Endpoint) -> dict[str, Any]:
    """The model options that name this judge's endpoint."""
    return endpoint.model_dump(include={"model", "base_url", *SAMPLING})


def merged_options(
    written: ModelOptions, signed: Endpoint | None, given: Mapping[str, Any]
) -> tuple[ModelOptions, list[str]]:
    """The settings in force, and a note on each choice that the user might not expect.

    A source that names a model speaks for that model alone. Its sampling settings never pass
    to another one. Its URL does, with a note, if nothing else says where that model is:
    dropping it would send the user's data to a public host that they never named.
    """
    live = [ModelOptions(**as_settings(signed))] if signed else []
    sources = [written, *live, _from_environment(), _from_caller(given)]
    options = ModelOptions()
    for source in sources:
        options = source.over(options)
    model = options.model or DEFAULT_MODEL
    as_signed = signed is not None and signed.model == model

    # What the live version left unset was signed too, so criterion.toml cannot fill it in.
    own = [source for source in sources[as_signed:] if source.model in (None, model)]
    settled = {name: _strongest(own, name) for name in SAMPLING}
    notes = []
    left = [name for name in SAMPLING if getattr(options, name) and settled[name] is None]
    if left and not as_signed:
        notes.append(f"{model} does not inherit another model's {' and '.join(left)}.")

    for model_field, url_field in _SERVERS.items():
        chosen = getattr(options, model_field)
        own = [source for source in sources if getattr(source, model_field) in (None, chosen)]
        settled[url_field] = _strongest(own, url_field)
        url = getattr(options, url_field)
        if url and not settled[url_field] and not (as_signed and model_field == "model"):
            settled[url_field] = url
            if chosen.startswith("openai/"):
                notes.append(
                    f"{chosen} is asked at {url}, which was set for another model; "
                    f"give --{url_field.replace('_', '-')} if it is served elsewhere."
                )
    return options.model_copy(update=settled), notes


def _strongest(sources: Sequence[ModelOptions], name: str) -> Any:
    values = (getattr(source, name) for source in reversed(sources))
    return next((value for value in values if value is not None), None)


def _from_environment() -> ModelOptions:
    found: dict[str, Any] = {}
    for name in ModelOptions.model_fields:
        variable = f"RUBRIC_OPT_{name.upper()}"
        if text := os.environ.get(variable, "").strip():
            try:
                found[name] = json.loads(text) if name == "prices" else text
                ModelOptions(**found)
            except ValidationError as error:
                raise InputError(f"{variable} cannot be used: {first_problem(error)}.") from None
            except ValueError:
                example = '{"openai/NAME": [0.15, 0.6]}'
                raise InputError(f"{variable} must be JSON, such as {example}.") from None
    return ModelOptions(**found)


def _from_caller(given: Mapping[str, Any]) -> ModelOptions:
    if unknown := sorted(given.keys() - ModelOptions.model_fields.keys()):
        known = ", ".join(ModelOptions.model_fields)
        raise InputError(f"There is no setting {unknown[0]!r}; the model settings are: {known}.")
    try:
        return ModelOptions(**given)
    except ValidationError as error:
        raise InputError(f"A model setting cannot be used: {first_problem(error)}.") from None
