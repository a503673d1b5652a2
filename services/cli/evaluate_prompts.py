"""`tipcast evaluate prompts`: prompts and likely complaints, on a file of tips."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import typer

from services.cli.classify import EncoderSource, Fast, ModelFile
from services.cli.reading import Columns, Dates, Encoding, File, FileFormat, Json, read_table
from services.cli.terminal import print_json, print_table, show_progress
from services.files.options import ReadOptions

TIPS_PER_BATCH = 500


def evaluate_prompts(
    file: File,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Splits to average over.")] = 3,
    model: ModelFile = None,
    fast: Fast = False,
    encoder: EncoderSource = None,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    dates: Dates = None,
    file_format: FileFormat = None,
    as_json: Json = False,
) -> None:
    """Score prompts and likely complaints on held-out (user, venue) pairs."""
    import pyarrow as pa

    from classifier.annotations.annotator import Annotator
    from classifier.annotations.encoder import load_encoder
    from classifier.annotations.model import AnnotatorModel
    from language.texts import Texts
    from services.prompt_evaluation import prepare_tips, run_evaluation
    from streams.aggregates.rescoring import THREAD_COUNT

    tips = read_table([file], "tips", ReadOptions(columns, encoding, dates, file_format))
    annotator = Annotator(AnnotatorModel.load(model), None if fast else load_encoder(encoder))

    def annotate_batch(start: int) -> pa.Table:
        texts = Texts.from_arrow(tips["text"].slice(start, TIPS_PER_BATCH))
        return annotator.annotate_texts(texts, embed=False)

    tables, starts = [], range(0, len(tips), TIPS_PER_BATCH)
    with show_progress("Annotating") as advance, ThreadPoolExecutor(THREAD_COUNT) as executor:
        for table in executor.map(annotate_batch, starts):
            tables.append(table)
            advance(len(tables), len(starts))
    with show_progress("Fitting"):
        scores = run_evaluation(prepare_tips(tips, pa.concat_tables(tables)), seeds)
    if as_json:
        print_json([scores])
        return
    systems = {
        "With the user": ("hit_rate", "log_loss"),
        "Without the user": ("hit_rate_without_user", "log_loss_without_user"),
        "The venue's commonest terms; its rates": ("baseline_hit_rate", "baseline_log_loss"),
    }
    print_table(
        ("System", "A prompt's term is in the tip", "Log loss of complaints"),
        [
            (name, f"{scores[hits]:.1%}", f"{scores[loss]:.4f}")
            for name, (hits, loss) in systems.items()
        ],
        f"{scores['pair_count']:,.0f} held-out pairs; {scores['coverage']:.0%} get a prompt",
    )
