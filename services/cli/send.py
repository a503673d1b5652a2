"""`tipcast send`: sends a file of events to the service, or directly to Kafka."""

import gc
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Annotated

import typer

from services.cli import reading
from services.cli.client import DEFAULT_URL, Token, create_client
from services.cli.options import with_settings
from services.cli.terminal import format_error, print_json, print_stderr, print_table, show_progress
from services.files.importing import FilePreview, get_field_sources, iter_serialized_batches
from services.files.options import ReadOptions
from services.files.reader import InputFile
from services.settings import MappingSettings
from streams.events.ingestion import Record
from streams.events.schemas import EventType
from tipcast.transport import RetryPolicy

#: Each batch allocates thousands of short-lived rows, none of them in a reference cycle.
_GC_THRESHOLD = 50_000
_PREVIEW_ROW_COUNT = 10
_PREVIEW_CELL_CHARACTERS = 80


@with_settings(MappingSettings, without=("data_dir", "redis", "group", "log_level"))
def send(
    context: typer.Context,
    settings: MappingSettings,
    event_type: Annotated[
        EventType, typer.Argument(metavar="KIND", help="The type of the file's events.")
    ],
    file: reading.File,
    url: Annotated[
        str | None, typer.Option("--url", help=f"The service; {DEFAULT_URL} without --kafka.")
    ] = None,
    token: Token = None,
    columns: reading.Columns = None,
    records: reading.Records = None,
    constants: reading.Constants = None,
    passthrough: reading.Passthrough = None,
    encoding: reading.Encoding = "utf-8",
    dates: reading.Dates = None,
    timezone: reading.Timezone = None,
    file_format: reading.FileFormat = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the file and show its first rows; send none.")
    ] = False,
    retry_timeout: Annotated[
        int,
        typer.Option(
            "--retry-timeout",
            "--patience",
            min=0,
            envvar=["TIPCAST_RETRY_TIMEOUT", "TIPCAST_PATIENCE"],
            help="Seconds to retry during backpressure or an outage.",
        ),
    ] = 300,
    as_json: reading.Json = False,
) -> None:
    """Send a file of events. Sending it again, whole or in part, counts nothing twice."""
    gc.set_threshold(_GC_THRESHOLD)
    options = ReadOptions(
        *(columns, encoding, dates, file_format, records, constants or ()),
        *(passthrough, timezone, settings.field_map),
    )
    policy = RetryPolicy(
        retry_timeout, lambda error: print_stderr(f"Waiting: {format_error(error)}")
    )
    result = FilePreview()
    with ExitStack() as resources:
        append = None if dry_run else _open_destination(context, settings, url, token, resources)
        source = resources.enter_context(InputFile(file, event_type, options, print_stderr))
        update_progress = resources.enter_context(show_progress(f"Sending {event_type}"))
        reporter = reading.RejectionReporter(source)
        batches = resources.enter_context(closing(iter_serialized_batches(source)))
        try:
            for batch_index, batch in enumerate(batches):
                if batch_index == 0:
                    _print_field_sources(source)
                for topic, messages in batch.iter_topics():
                    if append:
                        policy.call_function(append, topic, messages)
                reporter.report_rejections(batch.rejected)
                result.add_batch(batch, _PREVIEW_ROW_COUNT)
                update_progress(*source.position)
        except (ValueError, OSError, KeyboardInterrupt):
            if result.accepted_count and not dry_run:
                progress = f"{result.accepted_count:,} {event_type}"
                print_stderr(f"Stopped after {progress}. Sending again counts nothing twice.")
            raise
    _print_result(source, result, dry_run, as_json)
    reporter.require_accepted_rows(result.accepted_count)


def _print_field_sources(file: InputFile) -> None:
    sources = get_field_sources(file)
    assignments = ", ".join(f"{field}={source}" for field, source in sources.items() if source)
    missing = ", ".join(field for field, source in sources.items() if source is None)
    parts = (assignments and f"reading {assignments}", missing and f"no column for {missing}")
    print_stderr(f"{file.name}: {'; '.join(filter(None, parts))}")


def _print_result(file: InputFile, result: FilePreview, dry_run: bool, as_json: bool) -> None:
    if as_json:
        counts = {"accepted": result.accepted_count, "rejected": result.rejected_count}
        preview = {"columns": get_field_sources(file), "rows": result.events} if dry_run else {}
        print_json([counts | preview])
        return
    if dry_run and result.events:
        header = [
            name for name in file.columns.field_names if any(name in e for e in result.events)
        ]
        print_table(
            header,
            (
                [str(event.get(name, ""))[:_PREVIEW_CELL_CHARACTERS] for name in header]
                for event in result.events
            ),
        )
    if result.deletion_count:
        print_stderr(f"{file.name}: {result.deletion_count:,} of the accepted rows are deletes")
    print(
        f"{file.columns.event_type}: {result.accepted_count:,} accepted, "
        f"{result.rejected_count:,} rejected{' (dry run: nothing was sent)' if dry_run else ''}"
    )


def _open_destination(
    context: typer.Context,
    settings: MappingSettings,
    url: str | None,
    token: str | None,
    resources: ExitStack,
) -> Callable[[str, Sequence[Record]], None]:
    """Return the function that appends messages. An option overrides the other's variable."""
    sources = {name: context.get_parameter_source(name) for name in ("url", "kafka")}
    options = [name for name, source in sources.items() if source and source.name == "COMMANDLINE"]
    if len(options) == 2:
        raise ValueError("give --url or --kafka, not both")
    if settings.kafka and (not url or options == ["kafka"]):
        from services.stores import open_log

        return resources.enter_context(closing(open_log(settings))).append
    return create_client(url or DEFAULT_URL, token).post_records
