"""The building blocks of site.toml."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from rayfix.text import name_fault


def _as_text(value: Any) -> Any:
    """Take `floor = 2` as `floor = "2"`."""
    return str(value) if type(value) is int else value


def _checked(name: str) -> str:
    name = name.strip()
    if fault := name_fault(name):
        raise ValueError(f"the name {fault}")
    return name


Name = Annotated[str, BeforeValidator(_as_text), AfterValidator(_checked)]
Point = tuple[float, float]


class Table(BaseModel):
    """A TOML table in which a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Placed(Table):
    """A radio that may have a fixed place."""

    id: Name
    name: Name | None = None
    x: float | None = None
    y: float | None = None
    z: float | None = None
    floor: Name | None = None

    @model_validator(mode="after")
    def _whole_position(self) -> Self:
        if (self.x is None) != (self.y is None):
            raise ValueError("give both x and y, or neither")
        return self
