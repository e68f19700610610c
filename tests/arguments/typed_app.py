"""Types of arguments and their handlers, at the top level so that a child process can load them."""

from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Literal, NotRequired, TypedDict
from uuid import UUID

from pydantic import BaseModel


class Format(Enum):
    PDF = "pdf"
    CSV = "csv"


@dataclass
class Line:
    price: Decimal
    count: int = 1


@dataclass(frozen=True)
class Report:
    account: UUID
    day: date
    lines: list[Line] = field(default_factory=list)
    extra: Line | None = None
    format: Format = Format.PDF
    tone: Literal["formal", "plain"] = "plain"
    since: datetime | None = None


class LineDict(TypedDict):
    price: Decimal
    count: NotRequired[int]


class ReportDict(TypedDict):
    account: UUID
    day: date
    lines: NotRequired[list[LineDict]]
    extra: NotRequired[LineDict | None]
    format: NotRequired[Format]
    tone: NotRequired[Literal["formal", "plain"]]
    since: NotRequired[datetime | None]


class LineModel(BaseModel):
    price: Decimal
    count: int = 1


class ReportModel(BaseModel):
    account: UUID
    day: date
    lines: list[LineModel] = []
    extra: LineModel | None = None
    format: Format = Format.PDF
    tone: Literal["formal", "plain"] = "plain"
    since: datetime | None = None


def describe_args(execution):
    return {"type": type(execution.args).__name__, "day": execution.args.day, "format": Format.CSV}
