"""Finding a tenant's id inside text and JSON, so that an erasure can blank it."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

BLANK = "***"
MOST_LONGER_IDS = 50  # more would make the pattern slow

_SHORTEST_NAME = 3
_LABEL = r"""([Tt]enant(?:[_ -]?[Ii][Dd])?(?:["':= ]|\\")+)"""
_SIGN_OF_LABEL = "enant"
_START_IN_TEXT = r"(^|[^A-Za-z0-9])"
# In JSON the id may follow an escape such as \n, and must not begin inside one.
_START_IN_JSON = r"()(?<=[^A-Za-z0-9\\]|[^\\](?:\\[^u])+)"
_END = r"(?![A-Za-z0-9])"


@dataclass(frozen=True)
class Mentions:
    """An id is mentioned where it stands as a whole word: ``shop-50`` is not in ``shop-500``.

    A number, or a very short id, could be anything. It counts only after the word "tenant".
    Nor does it count inside one of ``longer_ids``, as in ``shop-50-eu``. Those are other tenants.
    The patterns are for PostgreSQL. Their first group is what comes before the id.
    """

    tenant: str
    longer_ids: Sequence[str] = ()

    @property
    def word_pattern(self) -> str:
        """It finds the longer ids among a directory's."""
        return f"{_START_IN_TEXT}{re.escape(self.tenant)}{_END}"

    @property
    def pattern(self) -> str:
        return self._pattern(str, _START_IN_TEXT)

    @property
    def replacement(self) -> str:
        return rf"\1{BLANK}"

    @property
    def sign(self) -> str:
        """Text that every match holds, and that is quicker to look for than the pattern."""
        return _SIGN_OF_LABEL if self._needs_label else self.tenant

    @property
    def json_sign(self) -> str:
        return _SIGN_OF_LABEL if self._needs_label else _in_json(self.tenant)

    @property
    def json_pattern(self) -> str:
        return self._pattern(_in_json, _START_IN_JSON)

    @property
    def json_replacement(self) -> str:
        """A number may stand outside a string, where stars would not be JSON."""
        return r"\1null" if self._needs_label else self.replacement

    def blanked(self, value: Any) -> Any:
        """Text or a JSON value, without the id."""
        if isinstance(value, str):
            return re.sub(self.pattern, self.replacement, value)
        if isinstance(value, list):
            return [self.blanked(each) for each in value]
        if isinstance(value, dict):
            return {self.blanked(key): self.blanked(each) for key, each in value.items()}
        return value

    @property
    def _needs_label(self) -> bool:
        letters = re.sub("true|false|null", "", self.tenant)  # JSON has these outside strings
        return len(self.tenant) < _SHORTEST_NAME or not any(map(str.isalpha, letters))

    def _pattern(self, spelled: Callable[[str], str], start: str) -> str:
        def literal(text: str) -> str:
            return re.escape(spelled(text))

        id = literal(self.tenant)
        id += "".join(sorted(set(self._exceptions(literal))))
        if self._needs_label:
            return rf"{_LABEL}{id}{_END}(?![.,][0-9])"
        return f"{start}{id}{_END}"

    def _exceptions(self, literal: Callable[[str], str]) -> Iterator[str]:
        """Conditions, to follow the id in a pattern, that it is not part of a longer one.

        Where there are too many to list, any word that is joined to the id as they are counts.
        """
        are_many = len(self.longer_ids) > MOST_LONGER_IDS
        for other in self.longer_ids:
            for found in re.finditer(self.word_pattern, other):
                before, after = other[: found.end(1)], other[found.end() :]
                if after and are_many:
                    yield f"(?!{literal(after[0])}[A-Za-z0-9])"
                elif after:
                    yield f"(?!{literal(after)}{_END})"
                elif before and are_many:
                    yield f"(?<![A-Za-z0-9]{literal(before[-1] + self.tenant)})"
                elif before:
                    yield f"(?<!{literal(other)})"


def _in_json(text: str) -> str:
    """As a JSON string spells it."""
    return json.dumps(text, ensure_ascii=False)[1:-1]
