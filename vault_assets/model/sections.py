"""What the sections of vault.yml share: strict keys, and shorthands."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from vault_assets.model.errors import hint

T = TypeVar("T")


def shorthand(expand: Callable[[Any], Any], accepts: Any) -> BeforeValidator:
    """A shorthand: `expand` writes it out, and `accepts` lists all its forms for the JSON Schema."""
    return BeforeValidator(expand, json_schema_input_type=accepts)


def text_is(field: str) -> Callable[[Any], Any]:
    return lambda value: {field: value} if isinstance(value, str) else value


def listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Names = Annotated[list[str], shorthand(listed, list[str] | str)]
Some = Annotated[T, Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, entries: Any) -> Any:
        if not isinstance(entries, dict):
            return entries
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in entries:
            if key not in known:
                advice = '; inside { }, put "decimal(12,2)" in quotes' if key.endswith(")") else hint(key, known)
                raise PydanticCustomError("unknown_key", "{cause}", {"key": key, "cause": f"unknown key{advice}"})
        return {key: value for key, value in entries.items() if value is not None}


class Described(Section):
    description: str | None = None
    """Shown in Dagster and in dbt's docs."""
