"""A form made from a settings class."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar, get_args

from magicgui.widgets import CheckBox, ComboBox, LineEdit, SpinBox
from magicgui.widgets.bases import ValueWidget
from pydantic.fields import FieldInfo

from ...settings import MAX_CLUSTERS, Options, choices_of

_GROUPED = r"[1-9]\d?\d?({}\d\d\d)+"
Kind = TypeVar("Kind", bound=Options)


class ChoiceBox(ComboBox):
    """Its first entry may stand for None, about which a plain ComboBox keeps quiet."""

    def __init__(self, entries: Callable[[], list], **options: Any) -> None:
        self.null_string = next((text for text, value in entries() if value is None), "")
        super().__init__(
            choices=lambda _: [entry for entry in entries() if entry[1] is not None],
            nullable=bool(self.null_string),
            **options,
        )


class Form(Generic[Kind]):
    def __init__(self, kind: type[Kind]) -> None:
        self.kind = kind
        self.widgets = {name: _widget(name, field) for name, field in kind.model_fields.items()}
        self.show(dict(kind()))

    def values(self) -> dict[str, Any]:
        return {name: self._value(name) for name in self.widgets}

    def _value(self, name: str) -> object:
        widget, field = self.widgets[name], self.kind.model_fields[name]
        if isinstance(widget, LineEdit):
            return _as_typed(widget.value.strip(), field) or field.default
        return "auto" if name == "n_clusters" and not widget.value else widget.value

    def read(self) -> Kind:
        return self.kind.checked(**self.values())

    def show(self, values: Mapping[str, object]) -> None:
        """Quietly, and leaving alone any text that already says the same."""
        for name, value in values.items():
            widget = self.widgets[name]
            if str(self._value(name)) == str(value):
                continue
            if isinstance(widget, LineEdit):
                value = "" if value is None else str(value)
            with widget.changed.blocked():
                widget.value = 0 if name == "n_clusters" and value == "auto" else value

    def changed(self) -> list[str]:
        """The names of the folded settings that are not at their defaults."""
        return [
            name
            for name, value in self.values().items()
            if name != "n_clusters" and str(value) != str(self.kind.model_fields[name].default)
        ]


def _as_typed(text: str, field: FieldInfo) -> str:
    """A comma is a decimal point, unless it may group thousands: then a fraction is refused."""
    kinds = field.annotation, *get_args(field.annotation)
    if str in kinds:
        return text
    if int in kinds:
        return re.sub(r"\D", "", text) if re.fullmatch(_GROUPED.format(r"[,.\s]"), text) else text
    return text if re.fullmatch(_GROUPED.format(","), text) else text.replace(",", ".")


def _widget(name: str, field: FieldInfo) -> ValueWidget:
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
        return ChoiceBox(lambda: [*unset, *((word, word) for word in words)], **common)
    # Typed, so that a number is neither rounded nor clipped before the settings check it.
    line = LineEdit(**common)
    line.native.setPlaceholderText("unset" if field.default is None else str(field.default))
    return line
