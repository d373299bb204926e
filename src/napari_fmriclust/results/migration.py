"""From the JSON of format 1 to that of the present format."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ..settings import FORMAT_1_CLEANING


def from_format_1(content: dict[str, Any], provenance_keys: Collection[str]) -> dict[str, Any]:
    """An entry of the wrong type is passed on as it is, for the record's own check to name."""
    new = content | {"format_version": 2}
    if "space" in new:
        new["coordinate_space"] = new.pop("space")
    # A map is inspected as it was cleaned, a group's too. Settings alone get today's defaults.
    settings = new.get("settings")
    if new.get("labels_checksum") and isinstance(settings, dict) and "detrend" in settings:
        new["settings"] = FORMAT_1_CLEANING | settings
    if isinstance(figures := new.get("figures"), dict):
        new["provenance"] = {key: at for key, at in figures.items() if key in provenance_keys}
        new["figures"] = {key: at for key, at in figures.items() if key not in provenance_keys}
    if key := new.pop("batch_key", None):
        inputs, _, as_made = str(key).partition(":")
        new["batch"] = {"inputs": inputs, "map": as_made}
    for role in "mask_file", "agreement_file":
        if new.get(role):
            new[role] = {"name": new[role]}
    if isinstance(tables := new.get("confounds_files"), dict):
        new["confounds_files"] = [{"name": name, "given_as": at} for name, at in tables.items()]
    return new
