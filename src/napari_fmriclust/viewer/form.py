"""A form made from a settings class."""

from __future__ import annotations

from typing import Any

from magicgui.widgets import CheckBox, ComboBox, LineEdit, SpinBox
from pydantic.fields import FieldInfo

from ..settings import MAX_CLUSTERS, MapKind, Options, Settings, choices_of


class Form:
    def __init__(self, kind: type[Settings]) -> None:
        self.kind = kind
        fields = kind.model_fields
        # What kind of map comes first, then the method's own, then the cleaning.
        names = sorted(
            fields,
            key=lambda name: (
                name != "contiguous",
                name in Settings.model_fields,
                name in MapKind.model_fields,
            ),
        )
        self.widgets = {name: _widget(name, fields[name]) for name in names}
        self.show(kind())

    def values(self) -> dict[str, Any]:
        values = {name: widget.value for name, widget in self.widgets.items()}
        for name, value in values.items():
            if isinstance(self.widgets[name], LineEdit):
                values[name] = (
                    value.strip().replace(",", ".") or self.kind.model_fields[name].default
                )
        return {**values, "n_clusters": values["n_clusters"] or "auto"}

    def read(self) -> Settings:
        return self.kind.checked(**self.values())

    def show(self, settings: Options) -> None:
        for name, value in settings:
            widget = self.widgets[name]
            if isinstance(widget, LineEdit):
                value = "" if value is None else str(value)
            widget.value = 0 if name == "n_clusters" and value == "auto" else value

    def changed(self) -> list[str]:
        """The titles of the folded settings that are not at their defaults."""
        return [
            self.widgets[name].label
            for name, value in self.values().items()
            if name != "n_clusters" and str(value) != str(self.kind.model_fields[name].default)
        ]


def _widget(name: str, field: FieldInfo) -> Any:
    common: dict[str, Any] = {"name": name, "label": field.title, "tooltip": field.description}
    if name == "n_clusters":
        has_auto = "auto" in str(field.annotation)
        count = SpinBox(value=1, min=0 if has_auto else 1, max=MAX_CLUSTERS, **common)
        count.native.setSpecialValueText("auto" if has_auto else "")
        return count
    if field.annotation is bool:
        return CheckBox(**common)
    if words := choices_of(field):
        unset = [("unset", None)] if field.default is None else []
        return ComboBox(choices=[*unset, *((word, word) for word in words)], **common)
    # Typed, so that a number is neither rounded nor clipped before the settings check it.
    line = LineEdit(**common)
    line.native.setPlaceholderText("unset" if field.default is None else str(field.default))
    return line
