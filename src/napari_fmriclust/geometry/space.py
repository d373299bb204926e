"""Which anatomical space an image is in, as far as its name and header tell."""

from __future__ import annotations

import re
from dataclasses import dataclass

# A run's own space, in which it is aligned with no other run.
_OF_ONE_RUN = {"func", "run", "boldref", "sbref", "orig"}
_NATIVE = _OF_ONE_RUN | {
    *("T1w", "T2w", "anat", "native", "individual", "scanner", "fsnative"),
    *("session", "subject"),  # where fMRIPrep aligns a person's runs with each other
}
# The families whose own meshes lie in the MNI152 brain, to within a few mm.
SURFACE_TEMPLATES = ("fsaverage", "fsLR", "onavg")
_BY_CODE = {1: "scanner", 3: "Talairach", 4: "MNI"}
_FAMILIES = {
    # Not MNIInfant or MNIPediatricAsym, whose brains have other sizes.
    "MNI": r"MNI(|(ICBM)?152.*|305|Colin27|(NLin)?(6|2009).*|\dmm)|ICBM152.*|IXI549Space",
    "fsaverage": r"fsaverage\d?",
}


@dataclass(frozen=True)
class Space:
    name: str | None = None  # None where it is not known
    subject: str | None = None
    named: bool = False  # by its BIDS name, and not only by a header code
    cohort: str | None = None  # the age group, for a template that has several

    @classmethod
    def of(cls, entities: dict[str, str], nifti_code: int) -> Space:
        name, _, cohort = (entities.get("space") or entities.get("tpl") or "").partition("+")
        if not name and entities.get("desc") == "preproc" and nifti_code < 3:
            name = "native"  # fMRIPrep names every other space
        return cls(
            name or _BY_CODE.get(nifti_code),
            entities.get("sub"),
            named=bool(name),
            cohort=cohort or entities.get("cohort"),
        )

    @property
    def family(self) -> str | None:
        """Variants of the adult MNI template differ by a millimetre or two, and count as one."""
        if self.name in _NATIVE:
            return "native"
        families = (key for key in _FAMILIES if re.fullmatch(_FAMILIES[key], self.name or "", re.I))
        return next(families, self.name)

    @property
    def is_of_one_run(self) -> bool:
        return self.name in _OF_ONE_RUN

    @property
    def is_of_one_session(self) -> bool:
        return self.name == "session"

    @property
    def nifti_code(self) -> int:
        return {"native": 1, "Talairach": 3, "MNI": 4}.get(self.family or "", 2)

    def conflicts(self, other: Space, same_voxels: bool) -> bool:
        """Whether the two are known to differ.

        Header codes are often careless, so they do not outweigh an identical grid.
        """
        if self.family is None or other.family is None:
            return False
        if self.cohort and other.cohort and self.cohort != other.cohort:
            return True
        if self.family == other.family == "native" and self.subject and other.subject:
            both_named = self.named and other.named
            return self.subject != other.subject and (both_named or not same_voxels)
        if same_voxels and not self.family == other.family == "fsaverage":
            return self.named and other.named and self.name != other.name
        return self.family != other.family

    def __str__(self) -> str:
        if self.family == "native" and self.subject:
            return f"sub-{self.subject}'s {self.name} space"
        cohort = f" (cohort {self.cohort})" if self.cohort else ""
        return f"{self.name} space{cohort}" if self.name else "an unknown space"
