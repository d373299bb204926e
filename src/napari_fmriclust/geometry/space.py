"""Which anatomical space an image is in, as far as its name and header tell."""

from __future__ import annotations

from dataclasses import dataclass

_NATIVE = {"T1w", "T2w", "anat", "func", "boldref", "orig", "native", "individual", "scanner"}
_BY_CODE = {1: "scanner", 3: "Talairach", 4: "MNI"}


@dataclass(frozen=True)
class Space:
    name: str | None = None  # None where it is not known
    subject: str | None = None
    named: bool = False  # by its BIDS name, and not only by a header code

    @classmethod
    def of(cls, entities: dict[str, str], nifti_code: int) -> Space:
        name = entities.get("space")
        if name is None and entities.get("desc") == "preproc" and nifti_code < 3:
            name = "native"  # fMRIPrep names every other space
        return cls(name or _BY_CODE.get(nifti_code), entities.get("sub"), name is not None)

    @property
    def family(self) -> str | None:
        """Variants of the MNI template differ by a millimetre or two, and count as one."""
        if self.name in _NATIVE:
            return "native"
        return "MNI" if self.name and self.name.upper().startswith("MNI") else self.name

    @property
    def nifti_code(self) -> int:
        return {"native": 1, "Talairach": 3, "MNI": 4}.get(self.family or "", 2)

    def conflicts(self, other: Space, same_voxels: bool) -> bool:
        """Whether the two are known to differ.

        Header codes are often careless, so they do not outweigh an identical grid.
        """
        if self.family is None or other.family is None:
            return False
        if self.family == other.family == "native" and self.subject and other.subject:
            both_named = self.named and other.named
            return self.subject != other.subject and (both_named or not same_voxels)
        if same_voxels:
            return self.named and other.named and self.name != other.name
        return self.family != other.family

    def __str__(self) -> str:
        if self.family == "native" and self.subject:
            return f"sub-{self.subject}'s {self.name} space"
        return f"{self.name} space" if self.name else "an unknown space"
