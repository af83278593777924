"""The library's messages speak of its arguments. Here they become the command's options."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from tpfp._cli.messages import InputError, warnings_about

_PHRASES = {
    r", or logits=False[^.]*": "",
    r", or predicted labels as integers or text": "",
    r"list_metrics\(\)": "'tpfp metrics'",
    r"logits=True": "--logits",
    r"\by_true\b": "the label column",
    r"\by_score\b": "the column",
    r"\bpos_label\b": "--positive",
    r"\bsample_weight\b": "--weight",
    r"(?<=[Pp]ass )threshold\b|^threshold\b": "--threshold",
}
# Text in quotes comes from the user's files, and stays as it is.
_QUOTED = re.compile(r"""((?<!\w)(?:'[^']*'|"[^"]*"))""")


def reworded(message: str, places: Mapping[str, str] | None = None) -> str:
    """`places` names the columns behind the arguments, where a call has several models."""
    for argument, place in (places or {}).items():
        before, found, after = message.partition(argument)
        if found:
            return f"{reworded(before)}{place}{reworded(after)}"
    pieces = _QUOTED.split(message)
    for pattern, phrase in _PHRASES.items():
        pieces[::2] = [re.sub(pattern, phrase, piece) for piece in pieces[::2]]
    return "".join(pieces)


@contextmanager
def library_messages(subject: str, places: Mapping[str, str] | None = None) -> Iterator[None]:
    """Turn the library's warnings into messages about the subject, and its errors into ours."""
    try:
        with warnings_about(subject, partial(reworded, places=places)):
            yield
    except ValueError as error:
        raise InputError(f"{subject}: {reworded(str(error), places)}") from None
