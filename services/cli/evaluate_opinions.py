"""`tipcast evaluate opinions`: score each stage on a file of opinion labels."""

from pathlib import Path
from typing import Annotated

import typer

from services.cli.classify import EncoderSource, ModelFile
from services.cli.reading import Encoding, Json
from services.cli.terminal import print_json, show_progress


def evaluate_opinions(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="CSV, TSV or JSON Lines with text, category, polarity, term and quote.",
        ),
    ],
    semeval: Annotated[
        bool, typer.Option("--semeval", help="The files hold SemEval-2016 quadruples (ACOS).")
    ] = False,
    model: ModelFile = None,
    encoder: EncoderSource = None,
    encoding: Encoding = "utf-8",
    as_json: Json = False,
) -> None:
    """Print precision, recall and F1 of (category, polarity) pairs, complaints and terms."""
    from classifier.annotations.annotator import Annotator
    from classifier.annotations.encoder import load_encoder
    from classifier.annotations.evaluation import score_opinions
    from classifier.annotations.model import AnnotatorModel
    from language.texts import Texts
    from services.files.opinions import SEMEVAL_CATEGORIES, read_opinion_files

    examples = read_opinion_files(files, encoding, semeval)
    texts = Texts.from_strings(example.text for example in examples)
    annotator = Annotator(AnnotatorModel.load(model), load_encoder(encoder))
    with show_progress("Annotating"):
        tables = {"stage1": annotator.annotate_stage1(texts)}
        if annotator.encoder:
            tables["both_stages"] = annotator.annotate_texts(texts, embed=False)
    category_map = SEMEVAL_CATEGORIES if semeval else None
    scores = {name: score_opinions(examples, table, category_map) for name, table in tables.items()}
    if as_json:
        print_json([{"text_count": len(examples), **scores}])
        return
    print(f"{f'{len(examples):,} texts':<30}{'precision':>10}{'recall':>10}{'F1':>10}")
    for stage, measures in scores.items():
        for measure, values in measures.items():
            print(f"{stage:<14}{measure:<16}" + "".join(f"{x:>10.1f}" for x in values.values()))
