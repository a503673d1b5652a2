"""An experiment's outcome as table rows, as JSON and as a plot."""

from pathlib import Path

from sampler.evaluation.experiment import (
    ASLDA,
    BASELINES,
    DEFAULT,
    TOPIC_MODELS,
    ExperimentResult,
    Result,
)
from sampler.evaluation.metrics import TOP_TOPICS, TOP_WORDS

HEADER = (
    "System",
    "K",
    "Perplexity",
    "PMI",
    f"Recall at {TOP_WORDS}",
    *(f"Topic in top {count}" for count in TOP_TOPICS),
    "Sentiment",
)
LEGEND = (
    "Lower perplexity is better; ± is its standard deviation over the seeds. Recall, topic and\n"
    "sentiment are percentages. In brackets: always naming the commonest topics, or the majority\n"
    "class. Sentiment is judged against the lexicon's labels, not people's."
)


def format_table_row(result: Result) -> list[str]:
    means = result.means

    def format_with_baseline(metric: str, baseline: str) -> str:
        return f"{means[metric]:.1f} ({means[baseline]:.1f})" if metric in means else ""

    deviation = f" ± {result.deviations['perplexity']:.0f}" if result.deviations else ""
    return [
        result.system,
        str(result.topics or ""),
        f"{means['perplexity']:.0f}{deviation}",
        f"{means['pmi']:.2f}" if "pmi" in means else "",
        f"{means['recall']:.1f}",
        *(
            format_with_baseline(f"topic_top{count}", f"topic_top{count}_commonest")
            for count in TOP_TOPICS
        ),
        format_with_baseline("sentiment", "sentiment_majority"),
    ]


def to_document(experiment: ExperimentResult) -> dict[str, object]:
    def entry(result: Result) -> dict[str, object]:
        system, topics, means, deviations = result
        return {"system": system, "topics": topics, **means, "deviations": deviations}

    return {
        "seeds": experiment.seeds,
        "sentiment_labels": "lexicon",
        "data": experiment.sizes,
        "results": list(map(entry, experiment.results)),
        "cold_start": list(map(entry, experiment.cold_start)),
    }


def plot_perplexity(experiment: ExperimentResult, path: Path) -> None:
    """Perplexity against K: a curve for each topic model, and a level for each baseline."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import ScalarFormatter

    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.add_subplot(xlabel="Topics (K)", ylabel="Held-out perplexity", yscale="log")
    for system, marker in zip(TOPIC_MODELS, "v^<>DPXp*ho", strict=True):
        results = [result for result in experiment.results if result.system == system]
        axes.errorbar(
            [result.topics or 0 for result in results],
            [result.means["perplexity"] for result in results],
            [result.deviations.get("perplexity", 0) for result in results],
            label=system,
            marker=marker,
            linewidth=2.5 if system in (ASLDA, DEFAULT) else 1,
            elinewidth=0.7,
            color="black" if system == DEFAULT else None,
        )
    levels = [result for result in experiment.results if result.system in BASELINES]
    for result, style in zip(levels, (":", "-.", "--"), strict=True):
        axes.axhline(result.means["perplexity"], color="grey", linestyle=style, label=result.system)
    axes.set_xticks(sorted({result.topics for result in experiment.results if result.topics}))
    axes.yaxis.set_major_formatter(ScalarFormatter())
    axes.yaxis.set_minor_formatter(ScalarFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=110)
