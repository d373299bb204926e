"""The cluster inspector: a widget of tabs around one `Inspection`."""

from .widget import InspectorWidget

__all__ = ["InspectorWidget"]
