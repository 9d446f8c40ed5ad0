"""Reads the body of an issue that was opened with the reproduction form.

GitHub writes each field's label as a `###` heading, and the answer below it. The author may edit the text afterwards.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kernelindex.format.findings import Finding, Place, RefusedError, shown
from kernelindex.format.limits import MIB, Limits
from kernelindex.format.parsing.text import Text, decode
from kernelindex.registry.intake.submission import InputFile

# The labels and options of .github/ISSUE_TEMPLATE/reproduction.yml.
RUN = "Run"
OUTCOME = "Outcome"
FIGURE = "Your figure"
MACHINE = "Your machine"
DETAILS = "What you ran"
_LABELS = (RUN, OUTCOME, FIGURE, MACHINE, DETAILS)
_TYPE_OF_OUTCOME = {
    "Reproduced": "reproduced",
    "Could not reproduce": "could_not_reproduce",
    "It has become slower": "regression_observed",
    "A note on the environment": "environment_note",
}

_LIMITS = Limits("an issue's body", MIB, 0, 0, "Link to long logs instead of pasting them.")
_EMPTY_ANSWER = "_No response_"
_HEADING = re.compile(r"###\s+(.*)")
_FENCE = re.compile(r" {0,3}(```|~~~)[^`]*")


@dataclass(frozen=True)
class Reproduction:
    run: str
    type: str
    observed: str | None
    environment: str
    body: str
    places: Mapping[str, Place]
    """Where each answer starts, by its label."""


def read_reproduction(file: InputFile) -> Reproduction:
    """Raises RefusedError, with a finding for each answer that is missing."""
    text = decode(file.data, file.path, _LIMITS)
    answers = dict.fromkeys(_LABELS, "")
    places = dict.fromkeys(_LABELS, Place(file.path))
    for label, place, answer in _sections(text):
        # Code marks with nothing between them are no answer.
        is_empty = answer == _EMPTY_ANSWER or (label != DETAILS and not _one_line(answer))
        answers[label] = "" if is_empty else answer
        places[label] = place

    findings = [_unanswered(label, places[label]) for label in _LABELS if label != FIGURE and not answers[label]]
    outcome = _one_line(answers[OUTCOME])
    types = {option.casefold(): claim for option, claim in _TYPE_OF_OUTCOME.items()}
    if outcome and outcome.casefold() not in types:
        message = f"{shown(outcome)} is not one of the form's outcomes."
        findings.append(places[OUTCOME].error("bad-form", message, f"Write one of: {'; '.join(_TYPE_OF_OUTCOME)}."))
    if findings:
        raise RefusedError(*findings)
    return Reproduction(
        run=_one_line(answers[RUN]),
        type=types[outcome.casefold()],
        observed=_one_line(answers[FIGURE]) or None,
        environment=_one_line(answers[MACHINE]),
        body=answers[DETAILS],
        places=places,
    )


def _sections(text: Text) -> Iterator[tuple[str, Place, str]]:
    """Yield each label, the place of its answer, and the answer. Any other heading is part of an answer."""
    lines = text.content.split("\n")
    starts = _headings(text, lines)
    ends = [*list(starts.values())[1:], len(lines)]
    for (label, start), end in zip(starts.items(), ends, strict=False):
        first = next((number for number in range(start + 1, end) if lines[number].strip()), start)
        yield label, text.place(first, 0), "\n".join(lines[start + 1 : end]).strip()


def _headings(text: Text, lines: list[str]) -> dict[str, int]:
    """Return the line number of each label's heading, in order. Raises RefusedError if one is there twice."""
    by_plain_label = {label.casefold(): label for label in _LABELS}
    starts: dict[str, int] = {}
    in_code = False
    for number, line in enumerate(lines):
        if _FENCE.fullmatch(line):
            in_code = not in_code
        heading = _HEADING.fullmatch(line)
        label = by_plain_label.get(_one_line(heading[1]).casefold()) if heading else None
        # A pasted script may have a comment like a heading. But an unclosed fence must not hide the next field.
        if label is None or (in_code and label in starts):
            continue
        if label in starts:
            message = f"The heading {label} is there twice, so it is unclear which answer counts."
            raise RefusedError(text.place(number, 0).error("bad-form", message, "Delete or reword one of the two."))
        starts[label] = number
    return starts


def _unanswered(label: str, place: Place) -> Finding:
    hint = f"Write the answer below a line that reads `### {label}`, as the reproduction form does."
    return place.error("bad-form", f"There is no answer under the heading {label}.", hint)


def _one_line(answer: str) -> str:
    """Join an answer's lines, and take off the backticks that mark it as code."""
    lines = [line for line in answer.split("\n") if not _FENCE.fullmatch(line)]
    words = " ".join(" ".join(lines).split())
    if words.startswith("`") and words.endswith("`"):
        return words.strip("` ")
    return words
