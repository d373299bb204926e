"""Names where there is little room."""


def shortened(name: str, longest: int = 60) -> str:
    """An atlas's long names differ at their ends, and a mixture's start says most."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    if len(name) <= longest:
        return name
    return name[: longest - 1].rstrip() + "…" if " " in name else "…" + name[1 - longest :]
