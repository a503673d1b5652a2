"""`tipcast rebuild`: refit the topic model while the old one is still served."""

from collections.abc import Callable
from contextlib import closing
from typing import Annotated

import tenacity
import typer

from services.cli.client import create_client
from services.cli.options import with_settings
from services.cli.terminal import print_stderr, show_progress
from services.logs import configure_logging
from services.settings import WorkerSettings
from services.stores import QUEUE_FILE, build_config_update, open_log, open_view
from streams.state.controls import Rebuild, append_control
from streams.view.manifest import parse_manifests, select_active_shards
from streams.worker.embedded import DataDirectoryLockedError, lock_data_directory

_UNUSED_SETTINGS = ("host", "read_token", "metrics_port", "session_seconds", "stuck_seconds")


@with_settings(WorkerSettings, without=_UNUSED_SETTINGS)
def rebuild_model(
    settings: WorkerSettings,
    url: Annotated[
        str | None, typer.Option(help="Send the request to the service at this address.")
    ] = None,
    wait: Annotated[bool, typer.Option(help="Return once the new model is served.")] = True,
) -> None:
    """Refit from the retained tips, with another --model, --topics or --lexicon if given.

    Running workers do it, and the old model is served meanwhile. Topics get new ids and lose their
    names. On an embedded --data-dir that nothing is using, this command does the work itself.
    """
    configure_logging(settings.log_level)
    update = build_config_update(settings)
    if url:
        client = create_client(url, settings.token.get_secret_value() if settings.token else None)
        old_hash = client.get_status().recipe
        client.rebuild_model(**update.model_dump())
        _report_rebuild(wait, lambda: client.get_status().recipe != old_hash)
        return
    if not settings.kafka and not (settings.data_dir / QUEUE_FILE).exists():
        raise ValueError(f"There is no model in {settings.data_dir}. Give --data-dir or --url.")
    with closing(open_log(settings)) as log, closing(open_view(settings)) as view:

        def read_config_hashes() -> set[str]:
            return {
                manifest.config_hash
                for manifest in select_active_shards(parse_manifests(view.read_manifests()))
            }

        old_hashes = read_config_hashes()
        append_control(log, Rebuild(rebuild=update))
        if not settings.kafka and _rebuild_in_process(settings):
            print_stderr("Rebuilt.")
        else:
            _report_rebuild(wait, lambda: bool(read_config_hashes() - old_hashes))


def _rebuild_in_process(settings: WorkerSettings) -> bool:
    from services.worker import run_embedded_until_idle

    try:
        with lock_data_directory(settings.data_dir), show_progress("Refitting") as advance:
            advance(0, None)
            run_embedded_until_idle(settings)
    except DataDirectoryLockedError:
        return False
    return True


def _report_rebuild(wait: bool, is_rebuilt: Callable[[], bool]) -> None:
    print_stderr("The rebuild is queued for the workers.")
    if wait:
        with show_progress("Refitting") as advance:
            advance(0, None)
            is_pending = tenacity.retry_if_result(lambda result: not result)
            tenacity.Retrying(retry=is_pending, wait=tenacity.wait_fixed(0.25))(is_rebuilt)
        print_stderr("Rebuilt.")
