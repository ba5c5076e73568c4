"""Answer ambiguous data files with a card for each reading, and the command that uses it."""

from collections.abc import Sequence
from pathlib import Path

from imvc.bench.render.output_folder import OutputFolder
from imvc.bench.render.safe_text import file_name
from imvc.datasets.errors import InputError, Question
from imvc.datasets.platforms import shell_join
from imvc.datasets.user_files import answering_card

_CARDS = Path("reports", "cards")
_WORDS = {"view": "as a view", "describes": "as sample metadata", "unused": "as unused"}


def answer(question: Question, arguments: Sequence[str]) -> str:
    """Write a card for each reading, and return the message that says how to use them.

    Parameters
    ----------
    question
        What the reader could not decide.
    arguments
        The arguments of the command that met the question.
    """
    if not question.paths:  # they came from a card already
        return str(question)
    stem = file_name(question.options["name"])
    readings = question.readings()
    cards = [_CARDS / f"{stem}.toml"]
    cards += [_CARDS / f"{stem}.reading-{n}.toml" for n in range(2, len(readings) + 1)]
    try:
        with OutputFolder(_CARDS, "folder to work in") as output:
            for card, roles in zip(cards, readings, strict=True):
                output.write_text(card.name, answering_card(card, question, roles))
    except (InputError, OSError):
        return str(question)

    offers = []
    for card, roles in zip(cards, readings, strict=True):
        reading = ", and ".join(f"{name} {_WORDS[role]}" for name, role in roles.items())
        if card == cards[0]:
            reading += " (the likeliest reading)"
        command = _with_card(arguments, question.paths, card)
        if command == list(arguments):
            step = f"name {card.as_posix()} in your study in place of {question.paths[0]}."
        else:
            step = f"run:\n  {shell_join(['bench', *command])}"
        offers.append(f"To take {reading}, {step}")
    # The likeliest command comes last, next to the prompt.
    return "\n".join([question.doubt, *reversed(offers)])


def _with_card(arguments: Sequence[str], paths: Sequence[Path], card: Path) -> list[str]:
    """Return the command's arguments with the card in place of the data's paths."""

    def is_among(text: str, among: Sequence[Path]) -> bool:
        """Return whether an argument is one of these paths."""
        return bool(text) and Path(text).expanduser() in among

    def replaced(text: str) -> str:
        """Return an argument with the card in place of the first path, also within a list."""
        if is_among(text, paths[:1]):
            return card.as_posix()
        option, equals, value = text.rpartition("=") if text.startswith("--") else ("", "", text)
        items = (card.as_posix() if is_among(x, paths[:1]) else x for x in value.split(","))
        return option + equals + ",".join(items)

    # A folder may well be called as the command is: bench data info data.
    words = 2 if arguments[0] == "data" else 1
    rest = [replaced(text) for text in arguments[words:] if not is_among(text, paths[1:])]
    return [*arguments[:words], *rest]
