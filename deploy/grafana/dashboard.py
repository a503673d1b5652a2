"""The source of dashboards/tipcast.json; `make dashboard` writes it."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import BigValueColorMode, DataSourceRef, LegendPlacement

PATH = Path(__file__).parent / "dashboards" / "tipcast.json"
PROMETHEUS = DataSourceRef(type_val="prometheus", uid="tipcast-prometheus")
LATENCY = "tipcast_http_request_duration_seconds_bucket"


def sum_rate(series: str, by: str = "") -> str:
    return f"sum{f' by ({by}) ' if by else ''}(rate({series}[$__rate_interval]))"


def build_latency_query(quantile: float) -> str:
    lookups = LATENCY + '{route="/v1/suggestions/topics"}'
    return f"histogram_quantile({quantile}, {sum_rate(lookups, by='le')})"


def build_stat_panel(title: str, unit: str, description: str, query: str) -> stat.Panel:
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .unit(unit)
        .decimals(0)
        .datasource(PROMETHEUS)
        .with_target(prometheus.Dataquery().expr(query).ref_id("A"))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .color_mode(BigValueColorMode.NONE)
        .span(4)
        .height(4)
    )


def build_time_series_panel(
    title: str, unit: str, description: str, queries: dict[str, str]
) -> timeseries.Panel:
    """`queries` maps each legend to its query."""
    targets = [
        prometheus.Dataquery().expr(query).legend_format(legend).ref_id(name)
        for name, (legend, query) in zip("ABC", queries.items(), strict=False)
    ]
    return (
        timeseries.Panel()
        .title(title)
        .description(description)
        .unit(unit)
        .min(0)
        .datasource(PROMETHEUS)
        .targets([*targets])
        .legend(common.VizLegendOptions().show_legend(True).placement(LegendPlacement.BOTTOM))
        .fill_opacity(10)
        .span(8)
        .height(8)
    )


OVERVIEW = [
    build_stat_panel(
        "Workers", "none", "Workers that answer scrapes.", "count(tipcast_worker_build_info)"
    ),
    build_stat_panel(
        "Tips retained",
        "short",
        "The tips that the model is learned from.",
        'sum(tipcast_model_size{of="tips"})',
    ),
    build_stat_panel(
        "Lag", "short", "Events queued and not yet published.", "max(tipcast_service_lag_events)"
    ),
    build_stat_panel(
        "Settled",
        "bool_yes_no",
        "Whether every worker has finished resampling and has published the result.",
        "min(tipcast_settled)",
    ),
    build_stat_panel(
        "Model age",
        "s",
        "Time since the served model was published. It grows while the stream is idle.",
        "time() - min(tipcast_service_model_timestamp_seconds)",
    ),
    build_stat_panel(
        "Kafka and Redis up",
        "bool_yes_no",
        "Whether every service reaches both the log and the view.",
        "min(tipcast_service_dependency_up)",
    ),
]

STREAM = [
    build_time_series_panel(
        "Events",
        "cps",
        "Events that the workers accepted, and the tweets among them that are suggestions.",
        {
            "{{kind}}": sum_rate('tipcast_events_total{outcome="accepted"}', by="kind"),
            "suggestions": sum_rate("tipcast_suggestions_total"),
        },
    ),
    build_time_series_panel(
        "Rejects, duplicates and edits",
        "cps",
        "An edit also counts as a duplicate. `tipcast dead-letters list` explains each reject.",
        {"{{outcome}}": sum_rate('tipcast_events_total{outcome!="accepted"}', by="outcome")},
    ),
    build_time_series_panel(
        "Lag by partition",
        "short",
        "The ten highest lags. A single outlier indicates a skewed key.",
        {"{{kind}}-{{partition}}": "topk(10, max by (kind, partition) (tipcast_lag_events))"},
    ),
    build_time_series_panel(
        "Time by stage",
        "percentunit",
        "The fraction of a core that each stage uses. Resampling (refine) uses only idle time.",
        {"{{stage}}": sum_rate("tipcast_stage_seconds_sum", by="stage")},
    ),
    build_time_series_panel(
        "Checkpoint and publication age",
        "s",
        "Of the worker that is furthest behind. Both grow while the stream is idle.",
        {
            "checkpoint": "time() - min(tipcast_checkpoint_timestamp_seconds > 0)",
            "publication": "time() - min(tipcast_publication_timestamp_seconds > 0)",
        },
    ),
    build_time_series_panel(
        "Failures",
        "cps",
        "Steps that failed and are retried, and gaps: events that left Kafka unread.",
        {
            "{{step}}": sum_rate("tipcast_failures_total", by="step"),
            "gaps": sum_rate("tipcast_gaps_total"),
        },
    ),
]

MODEL = [
    build_time_series_panel(
        "Perplexity",
        "short",
        "Of the model and the unigram baseline (counting) on new tips. Lower is better.",
        {
            "{{predictor}}": f"exp({sum_rate('tipcast_surprisal_total', by='predictor')}"
            f" / scalar({sum_rate('tipcast_scored_words_total')}))"
        },
    ),
    build_time_series_panel(
        "Annotation lag",
        "short",
        "Texts that wait for the second annotation stage. The first stage's results are served.",
        {"{{instance}}": "tipcast_annotation_lag_events"},
    ),
    build_time_series_panel(
        "Model size",
        "short",
        "What the largest worker holds.",
        {"{{of}}": "max by (of) (tipcast_model_size)"},
    ),
    build_time_series_panel(
        "Worker memory",
        "bytes",
        "Resident memory. It follows the retained tips, which --max-tips bounds.",
        {"{{instance}}": "tipcast_worker_process_resident_memory_bytes"},
    ),
]

SERVICE = [
    build_time_series_panel(
        "Requests",
        "reqps",
        "HTTP requests by status. 429 means a full queue, and 503 that Kafka or Redis is down.",
        {"{{code}}": sum_rate("tipcast_http_requests_total", by="code")},
    ),
    build_time_series_panel(
        "Lookup latency",
        "s",
        "Time to answer /v1/suggestions/topics.",
        {"median": build_latency_query(0.5), "p99": build_latency_query(0.99)},
    ),
    build_time_series_panel(
        "Basis of answers",
        "percentunit",
        "Any basis but user+venue is a fallback. Stale answers were given while Redis was down.",
        {
            "{{basis}}": f"{sum_rate('tipcast_answers_total', by='basis')}"
            f" / scalar({sum_rate('tipcast_answers_total')})",
            "stale": f"{sum_rate('tipcast_stale_answers_total')}"
            f" / {sum_rate('tipcast_answers_total')}",
        },
    ),
]

ROWS: dict[str, Sequence[stat.Panel | timeseries.Panel]] = {
    "Overview": OVERVIEW,
    "Stream": STREAM,
    "Model": MODEL,
    "Service": SERVICE,
}


def render_dashboard() -> str:
    builder = dashboard.Dashboard("tipcast").uid("tipcast").refresh("30s").time("now-1h", "now")
    ids = count(1)
    for title, panels in ROWS.items():
        builder.with_row(dashboard.Row(title).id(next(ids)))
        for panel in panels:
            builder.with_panel(panel.id(next(ids)))
    return JSONEncoder(sort_keys=True, indent=1).encode(builder.build()) + "\n"


if __name__ == "__main__":
    PATH.write_text(render_dashboard())
