"""Tune an LLM judge's rubric until it agrees with your people, for their reasons."""

import os

import lazy_loader

from rubric_opt.core.imports import without_collection

# These libraries call home unless told not to, and read the switches when imported.
for _name, _value in {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "HF_UPDATE_DOWNLOAD_COUNTS": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}.items():
    os.environ.setdefault(_name, _value)

# The public names are in __init__.pyi. Each loads on first use, so a gate never imports MLflow.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = without_collection()(_load)
