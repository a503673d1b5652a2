"""`tipcast group`: cluster the texts of a file as the inbox does."""

from collections import defaultdict
from typing import Annotated, Literal

import typer

from services.cli.classify import EncoderSource
from services.cli.reading import Columns, Encoding, File, FileFormat, Json, read_table
from services.cli.terminal import print_json, print_stderr, print_table
from services.files.options import ReadOptions


def group_file(
    file: File,
    row_type: Annotated[
        Literal["suggestion", "complaint"] | None,
        typer.Option("--type", help="What the texts are, if they are all of one type."),
    ] = None,
    encoder: EncoderSource = None,
    limit: Annotated[int, typer.Option(min=1, help="Themes to show, without --json.")] = 20,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    file_format: FileFormat = None,
    as_json: Json = False,
) -> None:
    """Cluster texts into groups (one request or problem) and themes (groups on one subject).

    With --json: one object a line, in input order, with the text's line, group, theme and labels.
    """
    from classifier.annotations.encoder import load_encoder
    from classifier.inbox.standalone import group_texts

    table = read_table([file], "texts", ReadOptions(columns, encoding, format=file_format))
    strings = table["text"].fill_null("").to_pylist()
    results = group_texts(strings, load_encoder(encoder), row_type)
    if as_json:
        lines = table["line"].to_pylist()
        print_json([{**result, "line": line} for result, line in zip(results, lines, strict=True)])
        return
    themes: defaultdict[str, defaultdict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, result in enumerate(results):
        if result["theme"] and result["group"]:
            themes[result["theme"]][result["group"]].append(index)
    rows = []
    for groups in themes.values():
        example = max(groups.values(), key=len)[0]
        count = sum(map(len, groups.values()))
        rows.append((count, len(groups), results[example]["theme_label"], strings[example]))
    rows.sort(key=lambda row: -row[0])
    print_table(("Texts", "Groups", "Theme", "Example"), rows[:limit])
    print_stderr(f"Showing {min(limit, len(rows)):,} of {len(rows):,} themes")
