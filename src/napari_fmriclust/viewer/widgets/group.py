"""Several people's runs to their group's map and each one's own, as a batch in this process."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from magicgui.types import FileDialogMode
from magicgui.widgets import ComboBox, Container, FileEdit
from napari import Viewer
from napari.utils.notifications import show_warning
from qtpy.QtWidgets import QFileDialog

from ...analysis.atlases import is_atlas_name
from ...batch.outcome import Outcome
from ...batch.study import Study
from ...batch.tasks import Recipe
from ...batch.workers import InTurn
from ...errors import InputError
from ...methods import METHODS
from ...pipeline.discovery import Subject, find_subjects, subjects_of
from ...pipeline.request import Request
from ...progress import Progress
from ...settings import Settings
from ..controls.form import Form
from ..controls.jobs import JobBar
from ..controls.options import lay_out_form
from ..controls.parts import packed, text_label
from ..scene.session import session_of


class GroupWidget(Container):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(labels=False)
        self.viewer = session_of(napari_viewer).viewer
        self._subjects: list[Subject] = []
        self._sources: list[Path] = []  # the folders that hold their runs
        self.found, self.jobs, self.form = text_label(), JobBar("Run", self._start), Form(Settings)
        self.kind = ComboBox(choices=self._kinds, label="Runs", tooltip="One task and space.")
        self.method = ComboBox(choices=list(METHODS), label="Method")
        self.output = FileEdit(
            FileDialogMode.EXISTING_DIRECTORY,
            label="Save in",
            tooltip="A folder for the maps alone.",
        )
        self.atlas = FileEdit(label="Atlas", tooltip="Start from this map, and keep its names.")
        self.atlas.line_edit.native.setPlaceholderText("file or yeo7")
        self.mask = FileEdit(label="Mask", tooltip="For everyone, in the runs' space.")
        self.meshes = FileEdit(
            FileDialogMode.EXISTING_FILES, label="Meshes", tooltip="Both, unless they are found."
        )
        self.settings = FileEdit(
            label="Settings", filter="*.json", tooltip="Saved from another widget, or with a map."
        )
        self._lay_out()
        self.settings.changed.connect(lambda: self.jobs.attempt(self._show_settings))
        self.kind.changed.connect(self._describe)
        self._describe()

    def _lay_out(self) -> None:
        rule = "Files with the same sub- are one person; any other file is one."
        choosing = packed(
            self.jobs.button("BIDS folder…", "Raw or preprocessed.", self._choose_folder),
            self.jobs.button("Runs…", rule, self._choose_runs),
            across=True,
        )
        count, contiguous = self.form.widgets["n_clusters"], self.form.widgets["contiguous"]
        basics = packed(self.kind, self.method, count, self.output, labels=True)
        more = packed(contiguous, self.atlas, self.mask, self.meshes, self.settings, labels=True)
        self.extend([choosing, self.found, basics])
        self.fold = lay_out_form(self, more, self.jobs)

    def _choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self.native, "The people's folder"):
            self._find([Path(folder)], lambda _: find_subjects(Path(folder), {}))

    def _choose_runs(self) -> None:
        names = QFileDialog.getOpenFileNames(self.native, "The people's runs")[0]
        if paths := list(map(Path, names)):
            self._find(sorted({at.parent for at in paths}), lambda _: subjects_of(paths))

    def _find(self, sources: list[Path], find: Callable[[Progress], list[Subject]]) -> None:
        def show(subjects: list[Subject]) -> None:
            self._subjects, self._sources = subjects, sources
            self.kind.reset_choices()
            self._describe()

        show([])
        self.jobs.start(find, show)

    def _kinds(self, _: object = None) -> list[str]:
        """Those in a template's space come first."""
        ordered = sorted(self._subjects, key=lambda each: (each.is_in_own_space, each.kind))
        return list(dict.fromkeys(each.kind for each in ordered))

    def _chosen(self) -> list[Subject]:
        return [each for each in self._subjects if each.kind == self.kind.value]

    def _describe(self) -> None:
        self.kind.visible, chosen = len(self._kinds()) > 1, self._chosen()
        names = [f"sub-{each.entities['sub']}" for each in chosen]
        listed = ", ".join(names if len(names) < 5 else [*names[:2], "…", names[-1]])
        count = f"{len(names)} {'people' if names[1:] else 'person'}"
        self.found.value = f"{count}: {listed}" if names else "Choose the people's folder or runs."

    def _show_settings(self) -> str:
        if (path := _path_in(self.settings)) and path.is_file():
            method, settings = Request(settings=path).choose()
            self.method.value = method.name
            if isinstance(settings.n_clusters, int):
                self.form.show({"n_clusters": settings.n_clusters})
            self.form.show({"contiguous": settings.contiguous})
        return ""

    def _start(self) -> None:
        subjects, sources, folder = self._chosen(), self._sources, _path_in(self.output)
        if len(subjects) < 2:
            raise InputError("Choose the runs of at least two people.")
        if folder is None:
            raise InputError("Choose a folder to save the maps in.")
        method, values = self.method.value, self.form.values()
        typed = Path(self.atlas.line_edit.value.strip())
        atlas = typed if is_atlas_name(typed) else _path_in(self.atlas)
        meshes = self.meshes.value if self.meshes.line_edit.value.strip() else None
        request = Request(
            mask=_path_in(self.mask),
            surface=meshes if isinstance(meshes, tuple) else None,
            settings=_path_in(self.settings),
            options={name: values[name] for name in ("n_clusters", "contiguous")},
        )

        def work(progress: Progress) -> list[Outcome]:
            from ...study.collecting import collect_study

            crew = InTurn(progress)
            recipe = Recipe.of(replace(request, progress=crew.report), method, subjects, atlas)
            study = Study(subjects, sources, folder, recipe, individual=True, atlas=atlas)
            outcomes = study.run(crew)
            if all(each.failed for each in outcomes):
                raise InputError(outcomes[0].message)
            collect_study(folder, progress=progress)
            return outcomes

        self.jobs.start(work, lambda outcomes: self._show(folder, outcomes))

    def _show(self, folder: Path, outcomes: list[Outcome]) -> str:
        failed = [str(each) for each in outcomes if each.failed]
        warnings = _warnings_of(outcomes)
        if failed:  # the study's dock would cover this message
            done = f"{len(outcomes) - len(failed)} of {len(outcomes)} maps are done"
            return "\n".join([f"{done}; open {folder} to see them.", *failed, *warnings])
        browser = self.viewer.window.add_plugin_dock_widget("napari-fmriclust", "Study browser")[1]
        browser.open(folder)
        if warnings:
            show_warning("Group clustering has warnings.")
        return "\n".join([f"The maps and the report are in {folder}.", *warnings])


def _warnings_of(outcomes: list[Outcome]) -> list[str]:
    """One of each kind. Those of a kind differ only in their files and numbers."""
    kinds = defaultdict(list)
    for note in dict.fromkeys(note for each in outcomes if not each.failed for note in each.notes):
        kinds[tuple(filter(str.isalpha, note.split()))].append(note)
    return [
        f"⚠ {first} ({len(more)} more like it)" if more else f"⚠ {first}"
        for first, *more in kinds.values()
    ]


def _path_in(box: FileEdit) -> Path | None:
    text = box.line_edit.value.strip()
    return Path(text).expanduser().absolute() if text else None
