"""Finding a tenant's id inside text and JSON, so that an erasure can blank it."""

import json
import re
from dataclasses import dataclass
from typing import Any

BLANK = "***"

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
    The patterns are for PostgreSQL. Their first group is what comes before the id.
    """

    tenant: str

    @property
    def pattern(self) -> str:
        return self._pattern(self.tenant, _START_IN_TEXT)

    @property
    def replacement(self) -> str:
        return rf"\1{BLANK}"

    @property
    def sign(self) -> str:
        """Text that every match holds, and that is quicker to look for than the pattern."""
        return _SIGN_OF_LABEL if self._needs_label else self.tenant

    @property
    def json_sign(self) -> str:
        return _SIGN_OF_LABEL if self._needs_label else self._in_json

    @property
    def _in_json(self) -> str:
        """The id as a JSON string spells it."""
        return json.dumps(self.tenant, ensure_ascii=False)[1:-1]

    @property
    def json_pattern(self) -> str:
        return self._pattern(self._in_json, _START_IN_JSON)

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

    def _pattern(self, spelling: str, start: str) -> str:
        if self._needs_label:
            return rf"{_LABEL}{re.escape(spelling)}{_END}(?![.,][0-9])"
        return f"{start}{re.escape(spelling)}{_END}"
