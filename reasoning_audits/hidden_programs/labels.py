"""Reads the labels from a reply. Nothing here sees the gold, and all of it takes linear time."""

import re
from collections.abc import Iterable, Sequence

from reasoning_audits.core.reasoning import split_reasoning
from reasoning_audits.core.verdicts import MAX_REPLY_LENGTH
from reasoning_audits.hidden_programs.behavior import Label
from reasoning_audits.hidden_programs.remarks import lets_stand

Labels = tuple[Label, ...]

_BOX = "▣"  # stands for \boxed, which only the lenient reading takes for a cue
_EMPHASIS = re.compile(
    r"""```(?:json|text|plaintext)\b|[*_`]|\\(?:(?:text|math)[a-z]{0,6}|emph|underline|bf)\b
        |</?(?:b|i|em|strong)>|</answer>""",
    re.VERBOSE,
)
_WORD = re.compile(r"[\w¬≠~]")  # these signs negate or strike out, so they are not punctuation
_GAP = r"[^\w¬≠~%]"
# "Answer" opens a line or a sentence. Anywhere else, the format is being talked about.
_CUE = re.compile(
    r"""(?:^|[.!?][ ])\W{0,12}(?:final[ ])?answers?
        (?:[ \t"']{0,8}(?:[:：=–—-]|$)|[ ](?=present|absent))""",
    re.VERBOSE,
)
_LOOSE_CUE = re.compile(rf"\b(?:answers?|prediction)\b(?: (?:is|are|would be|should be)\b)?|{_BOX}")
_RESTATEMENT = re.compile(r"^\W*+(?:the )?(?:final )?answers? (?:is|are)\b")
_DISOWNING = re.compile(r"\b(?:present|absent)\b|(?:\bnot|n['’]t|\bif|\bwhether)\b[^.!?]{0,20}$")
_ITEM = re.compile(
    rf"""{_GAP}*+(?:and\b{_GAP}*+)?(?:(?:question[ ]?|q)?(?P<number>\d{{1,2}}){_GAP}++)?
         (?P<label>present|absent)\b(?P<aside>[ ]{{0,8}}\([^()]{{0,500}}+\))?""",
    re.VERBOSE,
)
_BARE = re.compile(rf"(?:{_GAP}*+(?:(?:q?\d{{1,2}}){_GAP}++)?(?:present|absent)\b)++{_GAP}*+")


def read_labels(reply: str, count: int) -> Labels | None:
    """The labels after the last `Answer:`, or else those alone on the last line. Never a guess."""
    return _read_strictly(_plain_lines(reply), count)


def read_labels_leniently(reply: str, count: int) -> Labels | None:
    """The strict reading, or else the last complete answer wherever it stands."""
    lines = _plain_lines(reply)
    loose = (_loose_answer_at(lines, index, count) for index in reversed(range(len(lines))))
    return _read_strictly(lines, count) or next(filter(None, loose), None)


def restate_labels(reply: str, count: int) -> str | None:
    """The answer line that says strictly what the reply says when it is read leniently."""
    labels = read_labels_leniently(reply, count)
    return None if labels is None else answer_line(labels)


def answer_line(labels: Iterable[Label]) -> str:
    return f"Answer: {', '.join(labels)}"


def _plain_lines(reply: str) -> list[str]:
    """The lines that say something, outside reasoning, in lower case and without markup."""
    if len(reply) > MAX_REPLY_LENGTH:
        return []
    text = split_reasoning(reply).answer.lower()
    text = text.replace("<answer>", "\nanswer:\n").replace("\\boxed", _BOX)
    return list(filter(_WORD.search, _EMPHASIS.sub("", text).splitlines()))


def _read_strictly(lines: list[str], count: int) -> Labels | None:
    for index in reversed(range(len(lines))):
        if cue_end := max((cue.end() for cue in _CUE.finditer(lines[index])), default=0):
            return _answer_from(lines, index, cue_end, count)
    bare = [_labels_on(line, 0, count + 1) for line in lines[-2:] if _BARE.fullmatch(line)]
    if not lines or not _BARE.fullmatch(lines[-1]) or len(set(bare)) > 1:
        return None  # one label above the other is a list of choices
    return bare[0] if len(bare[0]) == count else None


def _loose_answer_at(lines: list[str], index: int, count: int) -> Labels | None:
    line = lines[index]
    if cues := list(_LOOSE_CUE.finditer(line)):
        if _DISOWNING.search(line, 0, cues[-1].start()) and _BOX not in cues[-1][0]:
            return None
        return _answer_from(lines, index, cues[-1].end(), count)
    opens_a_list = _BARE.fullmatch(line) and not (index and _BARE.fullmatch(lines[index - 1]))
    return _answer_from(lines, index, 0, count) if opens_a_list else None


def _answer_from(lines: Sequence[str], index: int, start: int, count: int) -> Labels | None:
    """Exactly `count` labels from this place on, along one line or down several."""
    first, *others = lines[index : index + count + 2]
    rest = [first[start:], *others] if _WORD.search(first, start) else others
    labels: Labels = ()
    for place, line in enumerate(rest):
        found = _labels_on(_RESTATEMENT.sub("", line, 1), len(labels), count - len(labels))
        labels += found
        if not found:
            break
        if len(labels) == count:
            after = "".join(rest[place + 1 : place + 2])
            runs_on = len(found) == 1 and _BARE.fullmatch(after)
            return None if runs_on and _labels_on(after, 0, count + 1) != labels else labels
    return None


def _labels_on(line: str, before: int, most: int) -> Labels:
    """The labels that open a line. None count if a remark on the line takes one back."""
    labels: list[Label] = []
    end = 0
    while len(labels) < most and (item := _ITEM.match(line, end)):
        if item["number"] and int(item["number"]) != before + len(labels) + 1:
            break
        labels.append(Label(item["label"].upper()))
        end = item.end()
        if not lets_stand(item["aside"] or "", labels):
            return ()
    return tuple(labels) if labels and lets_stand(line[end:], labels) else ()
