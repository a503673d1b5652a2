"""`tipcast evaluate topics`: the paper's experiment on a file of tips."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from sampler.config import MAX_TOPICS, TopicModelConfig
from services.cli.reading import (
    Columns,
    Dates,
    Encoding,
    File,
    FileFormat,
    Json,
    LexiconFile,
    ReplaceLexicon,
    read_table,
)
from services.cli.terminal import print_json, print_stderr, print_table, show_progress
from services.files.options import ReadOptions

# The paper's K, and the service's.
_TABLE_COUNTS = f"10,{TopicModelConfig.topic_count}"
_PLOT_COUNTS = f"10,24,{TopicModelConfig.topic_count}"
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def evaluate_topics(
    file: File,
    topic_counts: Annotated[
        str | None,
        typer.Option(
            "--topic-counts",
            help=f"The values of K to try: {_TABLE_COUNTS} by default, {_PLOT_COUNTS} with --plot.",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Splits to average over.")] = 3,
    plot: Annotated[
        Path | None, typer.Option(help="Draw perplexity against K in this PNG, SVG or PDF file.")
    ] = None,
    venues: Annotated[
        Path | None, typer.Option(help="Venues with their categories, to measure the cold start.")
    ] = None,
    lexicon: LexiconFile = None,
    replace_lexicon: ReplaceLexicon = False,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    dates: Dates = None,
    file_format: FileFormat = None,
    as_json: Json = False,
) -> None:
    """Compare the topic models, the paper's baselines and a unigram model on held-out tips."""
    counts = _parse_topic_counts(topic_counts or (_PLOT_COUNTS if plot else _TABLE_COUNTS))
    if plot:
        _check_plot(plot)

    from language.sentiment import Lexicon
    from sampler.evaluation import report
    from sampler.evaluation.experiment import run_experiment
    from sampler.evaluation.split import Dataset

    sentiment_lexicon = Lexicon(lexicon.read_text("utf-8-sig") if lexicon else "", replace_lexicon)
    categories = _read_categories(venues, encoding) if venues else None
    tips = read_table([file], "tips", ReadOptions(columns, encoding, dates, file_format))
    with show_progress("Fitting") as advance:
        experiment = run_experiment(
            Dataset(tips, sentiment_lexicon), counts, seeds, categories, advance
        )
    if as_json:
        print_json([report.to_document(experiment)])
    else:
        sizes = (f"{size:,} {name.replace('_', ' ')}" for name, size in experiment.sizes.items())
        print_table(
            report.HEADER, map(report.format_table_row, experiment.results), ", ".join(sizes)
        )
        if experiment.cold_start:
            print()
            rows = map(report.format_table_row, experiment.cold_start)
            print_table(report.HEADER, rows, "The default model on held-out venues")
        print(f"\n{report.LEGEND}")
    if plot:
        report.plot_perplexity(experiment, plot)
        print_stderr(f"Wrote {plot}")


def _parse_topic_counts(text: str) -> list[int]:
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and 1 <= int(part) <= MAX_TOPICS for part in parts):
        raise ValueError(f"--topic-counts takes numbers from 1 to {MAX_TOPICS}, as in 10,24,48")
    return list(map(int, parts))


def _check_plot(path: Path) -> None:
    """Validate `--plot` before fitting, which takes minutes."""
    if find_spec("matplotlib") is None:
        raise ValueError("--plot needs matplotlib: install tipcast with its [evaluate] extra")
    if path.suffix.lower() not in _PLOT_SUFFIXES:
        raise ValueError(f"--plot takes a file name that ends in {', '.join(_PLOT_SUFFIXES)}")
    if not path.parent.is_dir():
        raise ValueError(f"--plot: there is no directory {path.parent}")


def _read_categories(path: Path, encoding: str) -> dict[str, list[str]]:
    table = read_table([path], "venues", ReadOptions(None, encoding))
    pairs = zip(table["venue"].to_pylist(), table["categories"].to_pylist(), strict=True)
    return {venue: categories for venue, categories in pairs if categories}
