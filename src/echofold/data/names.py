"""Matching the columns of a table to those that a model was fitted to."""

import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence

from echofold.support.errors import DataError, DataWarning, warn


def folded(name: object) -> str:
    """A name without the differences of case, spacing and Unicode form that people overlook."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def places_of(
    wanted: Sequence[Hashable], given: Sequence[Hashable], what: str, quiet: bool = False
) -> list[int] | None:
    """Where each `wanted` name is among those `given`, or None if they go by position.

    Position settles it only where no name could: with one variable, or columns that are numbered.
    A warning then says so, unless `quiet`.
    """
    if list(given) == list(wanted):
        return None
    places = _places(wanted, given)
    if None not in places and len(set(places)) == len(places):
        return [place for place in places if place is not None]
    numbered = _are_numbered(wanted), _are_numbered(given)
    if len(given) == len(wanted) and (len(given) == 1 or any(numbered)):
        if not quiet and (len(given) > 1 or not any(numbered)):
            message = (
                f"{what} has the columns {[*given][:12]}, which are taken as {[*wanted][:12]}."
            )
            warn(f"{message} Give them the model's names.", DataWarning)
        return None
    if all(numbered) and set(places) == {None}:
        return None  # Their count is what is wrong.
    lacking = [name for name, place in zip(wanted, places, strict=True) if place is None]
    raise DataError(
        f"{what} lacks the columns {(lacking or list(wanted))[:12]} that were used in training. "
        f"It has {list(given)[:12]}. Add or rename them."
    )


def _places(wanted: Sequence[Hashable], given: Sequence[Hashable]) -> list[int | None]:
    exact = {name: place for place, name in enumerate(given)}
    uses = Counter(map(folded, given))
    # pandas numbers columns from 0 and files from 1, so 1 and "1" are not the same column.
    alike = {folded(name): place for name, place in exact.items() if not _are_numbered([name])}
    alike = {name: place for name, place in alike.items() if uses[name] == 1}
    return [exact.get(name, alike.get(folded(name))) for name in wanted]


def _are_numbered(names: Sequence[Hashable]) -> bool:
    return all(name is None or str(name).isdecimal() for name in names)
