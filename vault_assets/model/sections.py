"""What the sections of vault.yml share: strict keys, and shorthands."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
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


def _dbt_config(config: dict[str, Any]) -> dict[str, Any]:
    """Every value in vault.yml is text, and dbt wants its own booleans."""

    def typed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: typed(each) for key, each in value.items()}
        return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value

    config = {key.removeprefix("+"): typed(value) for key, value in config.items() if value is not None}
    for key in config.keys() & {"materialized", "alias", "enabled"}:
        raise ValueError(f"the vault sets `{key}` itself")
    return config | ({"tags": listed(config["tags"])} if "tags" in config else {})


class EntrySpec(Described):
    """An entry of one of vault.yml's sections."""

    config: Annotated[dict[str, Any], AfterValidator(_dbt_config)] = {}
    """dbt's config, such as `schema`, `tags` and `grants`, for every table and view made from the entry."""
