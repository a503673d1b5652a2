"""Command-line options made from pydantic settings, so that each is declared once."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings

Command = Callable[..., None]


def with_settings(
    settings_type: type[BaseSettings], without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Give a command an option for each setting, and their values as its `settings` argument."""
    fields = {
        name: field for name, field in settings_type.model_fields.items() if name not in without
    }

    def add_options(command: Command) -> Command:
        @functools.wraps(command)
        def run_command(**options: Any) -> None:
            values = {name: value for name in fields if (value := options.pop(name)) is not None}
            command(settings=settings_type(**values), **options)

        parameters = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for parameter in inspect.signature(command).parameters.values()
            if parameter.name != "settings"
        ] + [_build_parameter(name, field) for name, field in fields.items()]
        vars(run_command)["__signature__"] = inspect.Signature(parameters)
        run_command.__annotations__ = {
            parameter.name: parameter.annotation for parameter in parameters
        }
        return run_command

    return add_options


def _build_parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    """The option's value stays a string, which pydantic converts and validates."""
    flag = f"--{name.replace('_', '-')}"
    default = f"  [default: {field.default}]" if field.default else ""
    description = f"{field.description}{default}"
    annotation: object
    if field.annotation in (bool, bool | None):
        annotation = Annotated[bool | None, typer.Option(flag, help=description)]
    else:
        metavar = name.rpartition("_")[2].upper()
        annotation = Annotated[str | None, typer.Option(flag, help=description, metavar=metavar)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
