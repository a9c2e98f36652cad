"""Frozen dataclasses whose fields are checked against their annotations."""

import dataclasses
import json
from annotationlib import Format, get_annotations
from collections.abc import Iterable
from typing import Annotated, Any, Self, get_type_hints

import msgspec

from paceline.core.errors import UsageError, suggest
from paceline.core.quantities import parse_count

# Sizes become 32-bit indices inside the compiled loop.
type Size = Annotated[int, msgspec.Meta(ge=1, le=2**31 - 1)]
type Whole = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]
type Positive = Annotated[float, msgspec.Meta(gt=0, le=1e30)]
type NonNegative = Annotated[float, msgspec.Meta(ge=0, le=1e30)]
type Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]


def setting[T](default: T, meaning: str) -> T:
    """A field with the line that `paceline list` shows. Subclasses may just give a new default."""
    return dataclasses.field(default=default, metadata={"meaning": meaning})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Takes values as TOML, the command line or Python spell them, and refuses bad ones by name."""

    def __new__(cls, **values: Any) -> Self:
        if cls.__init__ is not cls.__dict__.get("__init__") and _declares_fields(cls):
            raise UsageError(
                f"{cls.__name__} declares settings, so it needs the decorator "
                "@dataclass(frozen=True, kw_only=True)."
            )
        refuse_unknown(values, cls.names(), cls.__name__)
        return super().__new__(cls)

    def __post_init__(self) -> None:
        hints = get_type_hints(type(self), include_extras=True, format=Format.FORWARDREF)
        for field in dataclasses.fields(self):
            name, hint = field.name, hints.get(field.name, field.type)  # a pickle may lose hints
            object.__setattr__(self, name, _convert(name, getattr(self, name), hint))

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def meaning(cls, name: str) -> str:
        fields = (getattr(base, "__dataclass_fields__", {}).get(name) for base in cls.__mro__)
        return next((f.metadata["meaning"] for f in fields if f and "meaning" in f.metadata), "")

    def as_data(self) -> dict[str, Any]:
        """The settings as plain data that the constructor takes back. Code is left out."""
        values = {name: getattr(self, name) for name in self.names()}
        return msgspec.to_builtins({k: v for k, v in values.items() if not callable(v)})


def refuse_unknown(names: Iterable[str], known: list[str], owner: str) -> None:
    for name in names:
        if name not in known:
            raise UsageError(f"{owner} has no setting {name!r}.{suggest(name, known)}")


def _declares_fields(cls: type) -> bool:
    own = get_annotations(cls, format=Format.STRING)
    return any("ClassVar" not in annotation for annotation in own.values())


def _convert(name: str, value: Any, hint: Any) -> Any:
    if hint is Any:
        return value
    problem = ""
    for read in (_as_given, _as_word):
        try:
            return msgspec.convert(read(value), hint, strict=False)
        except msgspec.ValidationError as error:
            problem = problem or _explain(error, hint)
        except TypeError, ValueError:
            continue
    shown = json.dumps(value, default=repr)
    raise UsageError(f"{name} cannot be {shown}: {problem or 'it is not plain data'}.")


def _as_given(value: Any) -> Any:
    return msgspec.to_builtins(value, enc_hook=_from_numpy)


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError
    return value.tolist()


def _as_word(value: Any) -> Any:
    """TOML has no null and no `100k`, so both arrive as strings."""
    return None if str(value).lower() == "none" else parse_count(str(value))


def _explain(error: msgspec.ValidationError, hint: Any) -> str:
    info = msgspec.inspect.type_info(hint)
    for option in getattr(info, "types", [info]):
        if isinstance(option, msgspec.inspect.LiteralType):
            return "expected one of " + ", ".join(map(str, option.values))
        if isinstance(option, msgspec.inspect.VarTupleType):
            return "expected a list of positive whole numbers, such as [64, 64]"
    text = str(error).replace("`", "").replace("$.", "").replace(" | null", "")
    return text[0].lower() + text[1:].replace("float | object", "a number or a schedule")
