"""The commands that run tipcast: up, worker and serve."""

from pathlib import Path

from services.cli.options import with_settings
from services.http.server import run_server
from services.logs import configure_logging
from services.runner import claim_data_directory, run_stack
from services.settings import ServiceSettings, Settings, WorkerSettings

SAMPLE_DIRECTORY = Path("tipcast-sample")


@with_settings(Settings)
def start_stack(settings: Settings) -> None:
    """Run the worker and the service together. Without --kafka they need nothing else."""
    configure_logging(settings.log_level)
    if settings.sample and "data_dir" not in settings.model_fields_set:
        settings.data_dir = SAMPLE_DIRECTORY
    run_stack(settings)


@with_settings(WorkerSettings)
def start_worker(settings: WorkerSettings) -> None:
    """Run a worker. Several with one --group and the same checkpoints learn one model."""
    from services.health import HealthServer
    from services.worker import run_worker

    configure_logging(settings.log_level)
    with claim_data_directory(settings):
        run_worker(settings, HealthServer(settings))


@with_settings(ServiceSettings)
def start_server(settings: ServiceSettings) -> None:
    """Run the HTTP service. Any number of copies can share one Redis."""
    configure_logging(settings.log_level)
    run_server(settings)
