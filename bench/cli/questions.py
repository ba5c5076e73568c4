"""Files that can be read in two ways: the likelier one as a card, and the command that uses it."""

from collections.abc import Sequence
from pathlib import Path

from imvc.bench.render.formats.safe_text import file_name
from imvc.bench.render.output import OutputFolder
from imvc.datasets.errors import InputError, Question
from imvc.datasets.paths import likeliest_card
from imvc.datasets.platforms import shell_join

_CARDS = Path("reports", "cards")
_WORDS = {"view": "as a view", "describes": "as no view", "unused": "as unused"}


def answer(question: Question, arguments: Sequence[str]) -> str:
    """Write the card, and return what to tell the user. `arguments` are those of the command."""
    if not question.paths:  # they came from a card already
        return str(question)
    card = _CARDS / f"{file_name(question.options['name'])}.toml"
    try:
        with OutputFolder(_CARDS, "folder to work in") as output:
            output.write_text(card.name, likeliest_card(card, question))
    except (InputError, OSError):
        return str(question)
    reading = ", and ".join(f"{name} {_WORDS[role]}" for name, role in question.roles.items())
    start = f"{question.doubt}\n{card} takes {reading}. Edit it if that is wrong, and"
    command = _with_card(arguments, question.paths, card)
    if command == list(arguments):
        return f"{start} name it in your study in place of {question.paths[0]}."
    return f"{start} run:\n  {shell_join(['bench', *command])}"


def _with_card(arguments: Sequence[str], paths: Sequence[Path], card: Path) -> list[str]:
    def is_among(text: str, among: Sequence[Path]) -> bool:
        return bool(text) and Path(text).expanduser() in among

    def replaced(text: str) -> str:
        if is_among(text, paths[:1]):
            return card.as_posix()
        option, equals, value = text.rpartition("=") if text.startswith("--") else ("", "", text)
        items = (card.as_posix() if is_among(x, paths[:1]) else x for x in value.split(","))
        return option + equals + ",".join(items)

    # A folder may well be called as the command is: bench data info data.
    words = 2 if arguments[0] == "data" else 1
    rest = [replaced(text) for text in arguments[words:] if not is_among(text, paths[1:])]
    return [*arguments[:words], *rest]
