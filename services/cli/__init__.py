"""The command line. Only the module of the command that runs is imported, for a fast start."""

import io
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import typer

# A command's name, its function in this package, and its line in the list of commands.
COMMANDS = {
    "up": ("stack.start_stack", "Run the worker and the service together."),
    "worker": ("stack.start_worker", "Run a worker alone."),
    "serve": ("stack.start_server", "Run the HTTP service alone."),
    "send": ("send.send", "Send a file of events."),
    "status": ("lookups.show_status", "Show the counts and the lag."),
    "suggest": ("lookups.suggest_topics", "Predict what a user will write at a venue."),
    "report": ("report.print_report", "Show what a venue's guests praise and complain about."),
    "topics": ("lookups.list_topics", "List the topics."),
    "themes": ("themes.list_themes", "Show the themes of suggestions and complaints."),
    "theme rename": ("themes.rename_theme", "Give a theme a title."),
    "theme merge": ("themes.merge_theme", "Make a theme part of another."),
    "theme hide": ("themes.hide_theme", "Remove a theme from the inbox."),
    "alerts": ("themes.list_alerts", "Show what has risen beyond chance."),
    "group": ("group.group_file", "Cluster a file's texts into groups and themes."),
    "digest": ("feedback.show_digest", "Show who suggests what, to whom and when."),
    "classify": ("classify.classify_file", "Find the suggestions and opinions in a file."),
    "train": ("train.train_on_files", "Train on labelled suggestions or opinions."),
    "templates": ("templates.print_templates", "Mine suggestion templates from feedback."),
    "correct": ("feedback.correct_label", "Give a text its right label."),
    "corrections": ("feedback.list_corrections", "Write the corrections out, for retraining."),
    "evaluate topics": ("evaluate_topics.evaluate_topics", "Compare topic models on tips."),
    "evaluate classifier": (
        "evaluate_classifier.evaluate_classifier",
        "Compare classifiers on labelled texts.",
    ),
    "evaluate prompts": ("evaluate_prompts.evaluate_prompts", "Score prompts on held-out tips."),
    "evaluate opinions": (
        "evaluate_opinions.evaluate_opinions",
        "Score both stages on labelled opinions.",
    ),
    "export": (
        "export.export_tables",
        "Write tips, opinions, venues, themes and topics as tables.",
    ),
    "forget user": ("forget.forget_user", "Remove all that a user wrote."),
    "forget tip": ("forget.forget_tip", "Remove one tip."),
    "dead-letters list": ("dead_letters.list_dead_letters", "Show the rejected records, and why."),
    "dead-letters replay": ("dead_letters.replay_dead_letters", "Queue rejected records again."),
    "rebuild": ("rebuild.rebuild_model", "Refit the topic model from the retained tips."),
    "backup": ("backups.create_backup", "Copy the checkpoints."),
    "restore": ("backups.restore_backup", "Restore a backup."),
    "compile": ("compile.compile_kernels", "Compile the kernels ahead of the first start."),
    "asyncapi": ("asyncapi.print_asyncapi", "Print the AsyncAPI document of the Kafka topics."),
}
GROUPS = {
    "theme": "Rename, merge or hide a theme.",
    "evaluate": "Measure the models on a file of your own.",
    "forget": "Remove a user or a tip.",
    "dead-letters": "List and replay the records that a worker rejected.",
}


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # Arrow's default allocator retains about 100 MiB that NumPy could otherwise reuse.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a locale may lack the letters of users' text
    try:
        command = typer.main.get_command(_build_application(arguments))
        _add_environment_variables(command)
        command(arguments, prog_name="tipcast")
    except (ValueError, OSError) as error:
        import logging

        from services.cli.terminal import format_error, print_stderr

        logging.getLogger(__name__).debug("The command failed", exc_info=True)
        print_stderr(f"Error: {format_error(error)}")
        sys.exit(1)


def _build_application(arguments: Sequence[str]) -> typer.Typer:
    # Rich's help would take longer to import than all the rest.
    style: dict[str, Any] = {"rich_markup_mode": None, "no_args_is_help": True}
    application = typer.Typer(
        add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}, **style
    )
    application.callback()(_parse_global_options)
    parents = {"": application}
    for group, summary in GROUPS.items():
        parents[group] = typer.Typer(help=summary, **style)
        application.add_typer(parents[group], name=group)
    for path, (function, summary) in COMMANDS.items():
        group, _, name = path.rpartition(" ")
        invoked = path.split() == list(arguments[: len(path.split())])
        parents[group].command(name, short_help=summary)(
            _import_command(function) if invoked else _reject_misplaced_command
        )
    return application


def _import_command(function: str) -> Callable[..., None]:
    module, name = function.split(".")
    loaded: Callable[..., None] = getattr(import_module(f"{__name__}.{module}"), name)
    return loaded


def _reject_misplaced_command() -> None:
    raise ValueError("put the command first, as in: tipcast status")


def _add_environment_variables(command: Any) -> None:
    """Give every option an environment variable, such as TIPCAST_DATA_DIR for --data-dir."""
    for child in getattr(command, "commands", {}).values():
        _add_environment_variables(child)
        for parameter in child.params:
            if parameter.param_type_name == "option" and not parameter.envvar:
                name = max(parameter.opts, key=len).lstrip("-")
                parameter.envvar = "TIPCAST_" + name.replace("-", "_").upper()


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"tipcast {version('tipcast')}")
        raise typer.Exit


def _parse_global_options(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Streaming topic suggestions and suggestion mining for check-in pipelines.

    Try it: tipcast up --sample
    """
