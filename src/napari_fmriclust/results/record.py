"""The JSON saved beside a map, which also serves as a settings file."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from .. import __version__
from ..errors import InputError
from ..geometry.registration import Registration
from ..geometry.space import Space
from ..io.image import BrainImage
from ..io.text import read_json
from ..io.writing import finish_save
from ..methods.base import Clustering
from ..settings import MapKind
from ..signals.series import RunReport
from .edits import Edit
from .migration import from_format_1, from_format_2

FORMAT_VERSION = 3
PACKAGE = "napari-fmriclust"
Label = Annotated[int, Field(ge=1, lt=2**31)]
Color = Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]
# A bare name, so that a record can only point at files in its own folder.
FileName = Annotated[str, Field(pattern=r"^[^/\\]*[^/\\.]$")]


class Provenance(BaseModel):
    """What ran, where the settings leave it open."""

    components: int | None = None
    smoothing_fwhm: float | None = None
    noise_share: float | None = None  # of the leading components, which neighbours do not share
    constants: dict[str, float] = {}
    path: str | None = None  # which of modularity's procedures
    device: str | None = None  # that DMoN was trained on
    sweeps: int | None = None  # of a consensus search
    converged: bool | None = None
    region: str | None = None  # the labels of an atlas that were the mask
    maps: list[str] = []  # the names of the maps, or of the people, that a group's map is of
    learned_from: list[str] = []  # the fingerprints of the runs that shaped its probabilities
    blur: float | None = None  # of the guess that they began as, in times the usual
    share: float | None = None  # that each person had in them
    weights: list[float] = []
    atlas: str | None = None  # the checksum of the one that an individual map was fitted from


class SideFile(BaseModel):
    """A file that was saved with a record."""

    name: FileName
    checksum: str | None = None  # of its values; format 1 has none
    given_as: str | None = None  # the name of the user's own table


class MeshEntry(BaseModel):
    """A hemisphere's mesh, with what its name and folder said of it."""

    side: Literal["L", "R"]
    name: str
    owner: str = ""
    in_mni: bool = False
    file: SideFile | None = None  # its copy


class BatchStamp(BaseModel):
    """Digests by which a batch knows a map as finished, and as untouched since."""

    inputs: str
    files: dict[FileName, str] = {}  # of each one's bytes, and of the rest of this JSON
    map: str | None = None  # all that format 1 has: of the labels, names and colours


class Record(BaseModel):
    # Other keys are BIDS's and the user's, and are saved again as they are.
    model_config = ConfigDict(extra="allow")

    format_version: int = FORMAT_VERSION
    package: str = PACKAGE
    version: str = __version__
    method: str | None = None  # None for a map that came from elsewhere
    settings: dict[str, Any] = {}
    seed: int | None = None
    coordinate_space: Space = Space()  # pybids takes a key named `space` for the entity
    n_items: int | None = None  # voxels or vertices of the whole image; format 1 has none
    registration: Registration | None = None  # of the raw run, also once the map has been moved
    runs: list[RunReport] = []
    mask_source: str = ""
    # What the connectivity was with, for a map of a region by its connectivity.
    target: Literal["brain", "mask"] | None = None
    left_out: dict[str, int] = {}
    provenance: Provenance = Provenance()
    figures: dict[str, float | None] = {}  # scores of the labels as the method made them
    description: str = ""
    references: list[str] = []
    notes: list[str] = []
    splits: list[tuple[Label, Label]] = []  # (parent, child), in the order that they divide
    edited: bool = False
    edits: list[Edit] = []
    labels_checksum: str | None = None  # None in a file of settings alone
    # The names and colours as they were saved, if not the defaults. Later edits are told by them.
    label_table: dict[Label, tuple[str, Color]] = {}
    batch: BatchStamp | None = None
    mask_file: SideFile | None = None
    target_file: SideFile | None = None
    agreement_file: SideFile | None = None
    probability_files: list[SideFile] = []  # the image and, if that is a probseg, its JSON
    meshes: list[MeshEntry] = []
    confounds_files: list[SideFile] = []  # one for each run

    @classmethod
    def of(cls, found: Clustering, method: str, settings: MapKind, **more: Any) -> Record:
        """A method's figures are divided into its provenance and its scores."""
        ran = Provenance.model_fields
        return cls(
            method=method,
            settings=settings.model_dump(),
            seed=settings.seed,
            provenance=Provenance.model_validate(found.figures),
            figures={key: value for key, value in found.figures.items() if key not in ran},
            description=found.description,
            references=found.references,
            notes=found.notes,
            **more,
        )

    @field_validator("splits")
    @classmethod
    def _each_child_is_new(cls, splits: list[tuple[int, int]]) -> list[tuple[int, int]]:
        seen = set()
        for parent, child in splits:
            seen.add(parent)
            if child in seen:
                raise ValueError("not a tree")
            seen.add(child)
        return splits

    def unscored(self, **changes: Any) -> Record:
        """This record for labels that have changed since, so that its scores no longer hold."""
        return self.model_copy(update={"figures": {}, "splits": [], **changes})

    def position_of(self, run: BrainImage) -> int | None:
        """Which of the record's runs this is, if any."""
        found = [at for at, known in enumerate(self.runs) if run.has_fingerprint(known.fingerprint)]
        if not found:
            return None
        # Format 1 knows a run by its first frame, which may be blank or shared.
        first = next(run.frames())
        if len(found) > 1 or not (first != first[0])[first == first].any():
            found = [
                at
                for at in found
                if (run.path and self.runs[at].name == run.name)
                or self.runs[at].fingerprint == run.fingerprint()
            ]
        return found[0] if len(found) == 1 else None


def read_record(path: Path) -> Record | None:
    """The record in a file, or None if the file is absent or another program's."""
    finish_save(path.parent)
    content = read_json(path) if path.is_file() or path.is_symlink() else {}
    if content.get("package") != PACKAGE:
        return None
    stated = content.get("format_version")
    if stated not in (1, 2, FORMAT_VERSION):
        raise InputError(
            f"{path.name} has format version {stated}, and this napari-fmriclust reads versions "
            f"up to {FORMAT_VERSION}; upgrade it."
        )
    if stated == 1:
        content = from_format_1(content, Provenance.model_fields)
    try:
        return Record.model_validate(
            content if stated == FORMAT_VERSION else from_format_2(content)
        )
    except ValidationError as error:
        key = error.errors()[0]["loc"][0]
        raise InputError(f"{path.name} has a bad entry for {key}.") from None


def record_if_sound(path: Path) -> Record | None:
    """As `read_record`, and None for a damaged one, which is reported when its map is opened."""
    with suppress(InputError):
        return read_record(path)
    return None
