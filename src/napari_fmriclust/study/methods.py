"""A study's methods section, merged from the paragraph of each person's map."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..results.prose import CLEANED_BY, FRAMES_KEPT, methods_paragraph
from .gathering import Analysis

_NUMBER = re.compile(r"(?<![\w.+-])(\d+(?:,\d{3})*(?:\.\d+)?)(?!\w|[.,]\d)")
_ONE = r"\b(1 (?:(?:[a-z-]+ ){0,3}frame|run))"  # whose plural is the same phrase
_AMOUNTS = {
    "runs": "{} runs",
    "minutes_kept": "{} minutes of usable data",
    "mean_fd": "a mean framewise displacement of {} mm",
}
_REFERENCE = re.compile(
    r"(?P<author>.+?) \((?P<year>\d{4})\)\. (?P<title>.+)\. "
    r"(?P<journal>[^.]+) (?P<volume>\d+)(\((?P<number>\d+)\))?:(?P<pages>[\w-]+)\."
)


def methods_markdown(analyses: Sequence[Analysis]) -> tuple[str, str]:
    """The section, and the BibTeX with which it ends."""
    blocks, cited = ["# Methods"], set[str]()
    for analysis in analyses:
        texts, references = methods_of(analysis)
        cited.update(references)
        for heading, text in texts.items():
            which = f" ({analysis.roster.name})" if analyses[1:] else ""
            blocks += [f"## {_escaped(heading + which)}", _escaped(text)]
    entries = bibtex(sorted(cited))
    if cited:
        blocks += ["## References", *map(_escaped, sorted(cited)), f"```bibtex\n{entries}```"]
    return "\n\n".join(blocks) + "\n", entries


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*<\[$&]|(?<!\w)_", r"\\\g<0>", " ".join(text.split()))


def methods_of(analysis: Analysis) -> tuple[dict[str, str], list[str]]:
    """The text under each heading, in the order in which things ran, and the works cited."""
    people = [person.methods for person in analysis.described]
    group = [methods_paragraph(analysis.group)] if analysis.group else []
    said = _sentences([text for text, _ in people])
    prepared = max((at for at, text in enumerate(said, 1) if FRAMES_KEPT in text), default=0)
    own = [re.sub("^The map", "Each map", text) for text in said[prepared:]]
    grouping = _sentences([text for text, _ in group])
    if analysis.individual and group:  # which says itself where it came from
        own = ["The atlas was the group's map." if "The atlas was" in at else at for at in own]
    parts = [("Individual maps" if analysis.individual else "Each person's map", own)]
    grouped = "The group's map", [text for text in grouping if text not in said]
    parts.insert(0 if analysis.individual else 1, grouped)
    texts = {
        "People": _people(analysis),
        "Preparation": " ".join(said[:prepared]),
        **{heading: " ".join(sentences) for heading, sentences in parts},
        "Measures": _measures(analysis),
    }
    cited = {work for _, works in people + group for work in works}
    return {heading: text for heading, text in texts.items() if text}, sorted(cited)


def _sentences(paragraphs: Sequence[str]) -> list[str]:
    """The steps of the cleaning are merged one by one, as people may differ in any."""
    people, steps = [], []
    for text in paragraphs:
        # Neither the name of a person's file nor which of their runs had a step sets them apart.
        text = re.sub(r"sub-\S*_([^\W_]+\.\w)", r"each person's \1", text)
        text = re.sub(r" \(in \d+ of the \d+ runs\)", "", text)
        sentences = re.split(r"\. (?=[A-Z\d])", text.removesuffix("."))
        people.append([CLEANED_BY if CLEANED_BY in each else each for each in sentences])
        steps.append("".join(each.partition(CLEANED_BY)[2] for each in sentences).split("; "))
    cleaning = CLEANED_BY + "; ".join(_merged(steps))
    return [f"{cleaning if text == CLEANED_BY else text}." for text in _merged(people)]


def _merged(people: Sequence[Sequence[str]]) -> list[str]:
    """Everyone's phrases in order, with the range of each number, and how many had the phrase."""
    order, numbers, speakers = list[tuple[str, ...]](), defaultdict(list), defaultdict(set)
    for person, phrases in enumerate(people):
        place = 0
        for phrase in phrases:
            parts = _NUMBER.split(re.sub(rf"{_ONE}\b", r"\1s", phrase))
            if (words := tuple(parts[::2])) not in order:
                order.insert(place, words)
            place = max(place, order.index(words) + 1)
            numbers[words].append(parts[1::2])
            speakers[words].add(person)
    texts = []
    for words in order:
        ranges = [*map(_range, zip(*numbers[words], strict=True)), ""]
        text, count = "".join(map("".join, zip(words, ranges, strict=True))), len(speakers[words])
        some = f" (in {count} of {len(people)} people)" if count < len(people) else ""
        texts.append(_singular(text) + some)
    return texts


def _range(numbers: Sequence[str]) -> str:
    rising = sorted(numbers, key=lambda number: float(number.replace(",", "")))
    return "\N{EN DASH}".join(dict.fromkeys([rising[0], rising[-1]]))


def _singular(text: str) -> str:
    return re.sub(rf"(?<!\u2013){_ONE}s\b", r"\1", text)


def _people(analysis: Analysis) -> str:
    people, everyone, amounts = analysis.described, len(analysis.people), []
    count = f"{len(people)} of {everyone}" if len(people) < everyone else str(everyone)
    for name, words in _AMOUNTS.items():
        values = np.array([person.quality.get(name) for person in people], float)
        if (values := values[np.isfinite(values)]).size:
            low, median, high = (f"{at:.3g}" for at in np.percentile(values, [0, 50, 100]))
            spread = f" (median {median})" if low != high else ""
            amounts.append(_singular(words.format(_range([low, high]))) + spread)
    listed = " and ".join(filter(None, [", ".join(amounts[:-1]), *amounts[-1:]]))
    each = f" Each had {listed}." if amounts else ""
    return f"The fMRI data of {count} {'people' if everyone > 1 else 'person'} were analysed.{each}"


def _measures(analysis: Analysis) -> str:
    noun = analysis.geometry.noun if analysis.geometry else "voxels or vertices"
    return (
        f"{labels_sentence(analysis)} A network's size was its share of the person's labelled "
        f"{noun}. Connectivity between two networks was Pearson's correlation of their mean "
        f"cleaned time series, and within a network the mean correlation between its {noun}."
    )


def labels_sentence(analysis: Analysis) -> str:
    reference = "the group's map" if analysis.group else "the atlas"
    if analysis.individual:
        return f"Individual maps kept the labels of {reference}, so no matching was needed."
    if analysis.reference is None:
        return "The maps lay in no common space, so different people's clusters were not matched."
    reference = reference if analysis.group else "the most typical person's map"
    dice = [each for person in analysis.described for each in person.dice if each is not None]
    return (
        f"The clusters of each person's own map were matched one to one with those of {reference}, "
        f"for the highest sum of Dice overlaps (median {np.median(dice or [0]):.2f})."
    )


def bibtex(references: Sequence[str]) -> str:
    entries, keys = [], list[str]()
    for reference in references:
        text = re.sub(r"[&%#_$]", r"\\\g<0>", re.sub(r"[{}\\`]", "", reference))
        found = _REFERENCE.fullmatch(text)
        fields = {key: at for key, at in found.groupdict().items() if at} if found else {}
        if found:
            fields["author"] = " and ".join(map(_author, fields["author"].split(", ")))
            fields["title"] = f"{{{fields['title']}}}"
            fields["pages"] = fields["pages"].replace("-", "--")
        first = unicodedata.normalize("NFKD", text.partition(" ")[0].lower())
        keys.append(key := re.sub("[^a-z]", "", first) + fields.get("year", ""))
        key += f"-{keys.count(key)}" * (keys.count(key) > 1)
        lines = "".join(
            f"  {name} = {{{at}}},\n" for name, at in (fields or {"note": text}).items()
        )
        entries.append(f"@{'article' if found else 'misc'}{{{key},\n{lines}}}\n")
    return "\n".join(entries)


def _author(name: str) -> str:
    """`Newman MEJ` is `Newman, M. E. J.`"""
    if name.startswith("et al"):
        return "others"
    family, _, initials = name.rpartition(" ")
    return f"{family}, {' '.join(f'{letter}.' for letter in initials if letter.isalpha())}"
