import csv
import io
import random

import pytest

from services.files.options import FileError

TIPS = [
    {"user": "007", "venue": "v1", "text": "Soup, then café"},
    {"user": "570306133677760513", "venue": "v2", "text": 'The "secret" menu'},
]
BODY = '007,v1,"Soup, then café"\n570306133677760513,v2,"The ""secret"" menu"\n'
CSV = "user,venue,text\n" + BODY
TSV = '007\tv1\tSoup, then café\n570306133677760513\tv2\tThe "secret" menu\n'


@pytest.mark.parametrize(
    "data",
    [
        CSV,
        CSV.rstrip(),
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace("\n", "\n\n,,\n"),
        CSV.replace("\n", ",,\n"),
        CSV.replace(",v", ", v").replace(',"', ', "'),
        "sep=;\n" + CSV.replace(",v", ";v").replace(',"', ';"').replace(",text", ";text"),
        "Tips of May\n\n" + CSV,
        "Who,Where,What\n" + CSV,
        CSV + "\ufeffuser,venue,text\n",
        "User ID,businessId, Tip Text \n" + BODY,
        "user\tvenue\ttext\n" + TSV,
        CSV.replace('"Soup, then café"', "Soup, then café"),
        CSV.replace('""', '"'),
        BODY,
        TSV,
    ],
)
@pytest.mark.parametrize("name", ["tips.csv", "tips"])
def test_table_dialects(load, name, data):
    result = load(name, data)
    assert (result.rows, result.rejects) == (TIPS, [])


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_csv_writer_round_trip(load, delimiter, quoting):
    rng = random.Random(0)
    texts = ["".join(rng.choices('ab ,;|"\n\0é😀', k=rng.randrange(12))) for _ in range(300)]
    tips = [
        {"user": f"u{n}", "text": text.lstrip(" "), "venue": "v"} for n, text in enumerate(texts)
    ]
    output = io.StringIO()
    writer = csv.DictWriter(output, list(tips[0]), delimiter=delimiter, quoting=quoting)
    writer.writeheader()
    writer.writerows(tips)
    assert load("tips.csv", output.getvalue()).rows == tips


def test_inferred_columns_are_reported(load):
    (notice,) = load("tips.tsv", TSV).notices
    assert notice.endswith("no header, so it is read as --columns user,venue,text")
    assert load("tips.csv", CSV).notices == []


@pytest.mark.parametrize("delimiter", ",\t")
def test_unbalanced_quote_affects_only_its_row(load, delimiter):
    texts = ['"Best pie', "Plain one", 'A 12" pizza', '"Wow" they said']
    lines = ["user,venue,text", *(f"u,v,{text}" for text in texts)]
    result = load("tips.csv", "\n".join(lines).replace(",", delimiter))
    assert ([row["text"] for row in result.rows], result.lines) == (texts, [2, 3, 4, 5])


def test_quotes_on_different_rows_of_a_tsv_do_not_pair_up(load):
    result = load("tips.tsv", 'u1\tv1\t"Best pie\nu2\tv2\tGet the 12"\n')
    assert [row["text"] for row in result.rows] == ['"Best pie', 'Get the 12"']


def test_each_bad_row_has_its_line_and_reason(load):
    rows = [
        "user,text,likes,venue",
        'u1,"two\nlines",0,v1',
        ",no user,0,v1",
        "u1,a,b,0,v1",
        "stray",
        "5.70306E+17,x,0,v1",
        f"u1,{'x' * 1_100_000},0,v1",
        "u1,last,0,v1",
    ]
    result = load("tips.csv", "\n".join(rows))
    assert result.lines == [2, 9]
    assert result.rejects == [
        (4, "user is empty"),
        (5, "expected 4 cells, found 5"),
        (6, "expected 4 cells, found 1"),
        (7, "user 5.70306E+17 was rounded by a spreadsheet"),
        (8, "a cell is longer than 1,000,000 characters"),
    ]


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("who,where,what\n", "user=who,venue=Where,text=what"),
        ("who,where,what\n", "user,venue,text"),
        ("user,venue,what\n", "text=what"),
        ("user,venue,what\n", "text=3"),
        ("user,venue,text\n", "user,venue,text"),
        ("", "user_id,business_id,text"),
    ],
)
def test_columns_option_forms(load, header, columns):
    assert load("tips.csv", header + BODY, columns=columns).rows == TIPS


def test_columns_can_reorder_and_skip(load):
    rows = load("tips.csv", "v1,9,u1,Good soup\n", columns="venue,-,user,text").rows
    assert rows == [{"user": "u1", "venue": "v1", "text": "Good soup"}]
    assert load("tips.csv", "user,venue,text,date\nu,v,x,soon\n", columns="time=").lines == [2]


@pytest.mark.parametrize(
    ("data", "columns", "message"),
    [
        ("who,venue,text\n" + BODY, None, "no column for user .* --columns user=NAME"),
        ("1,2,3,Good soup\n4,5,6,Bad soup\n", None, "4 columns .* --columns user,venue,text"),
        (CSV, "time=when", "no column for time"),
        (CSV, "txet=text", "the fields are user, venue, text"),
        (CSV, "user,text", "must name user, venue, text"),
        (BODY, "id,user,venue,text", "more columns than the 3"),
        (CSV, "id,user,venue,text", "more columns than the 3"),
    ],
)
def test_unassignable_columns_error_names_the_option(load, data, columns, message):
    with pytest.raises(FileError, match=message):
        load("tips.csv", data, columns=columns)


def test_ambiguous_dates_are_not_guessed(load):
    data = "user,venue,text,date\nu,v,x,1970-01-03\nu,v,x,02/01/1970\nu,v,x,25572.5\n"
    with pytest.raises(FileError, match=r"line 3: 02/01/1970 .* --dates day-first"):
        load("tips.csv", data)
    for dates, day in (("day-first", 1), ("month-first", 31)):
        rows = load("tips.csv", data.replace("25572.5", "45292.5"), dates=dates).rows
        assert [row["time"] / 86_400 for row in rows] == [2, day, 19_723.5]


@pytest.mark.parametrize(("deciding_date", "day"), [("25/01/1970", 1), ("1/25/70", 31)])
def test_later_row_decides_the_date_order(load, deciding_date, day):
    data = f"user,venue,text,date\nu,v,x,02/01/1970\nu,v,x,\nu,v,x,{deciding_date}\n"
    result = load("tips.csv", data)
    assert ([row.get("time") for row in result.rows], result.lines) == (
        [day * 86_400, None, 24 * 86_400],
        [2, 3, 4],
    )
    with pytest.raises(FileError, match="line 7: 03/01/1970 could be"):
        load("tips.csv", data + "u,v,x,26/01/1970\nu,v,x,01/26/1970\nu,v,x,03/01/1970\n")


def test_timezone_applies_to_naive_times_and_ambiguous_zones(load):
    times = ["1970-01-02 00:00", "1970-01-02 00:00 CST", "1970-01-02T06:00Z"]
    data = "user,venue,text,date\n" + "".join(f"u,v,x,{time}\n" for time in times)
    assert load("tips.csv", data).rejects == [
        (3, "time has the zone CST, which has no single offset")
    ]
    assert {row["time"] for row in load("tips.csv", data, timezone="America/Chicago").rows} == {
        30 * 3600
    }


@pytest.mark.parametrize("cell", ["5.70306e+17", "5.70306E17", "5,70306E+17", "6E+17", "1.7e+018"])
def test_rounded_id_is_rejected_in_any_notation(load, cell):
    result = load("tweets.tsv", f"id\ttext\n{cell}\tx\n5e17\ty\n", "tweets")
    assert result.rejects == [(2, f"id {cell} was rounded by a spreadsheet")]
    assert result.rows == [{"id": "5e17", "text": "y"}]


def test_a_null_marker_is_no_id(load):
    rows = load("tips.csv", "id,user,venue,text,time\nNULL,NA,v,null,\\N\n").rows
    assert rows == [{"user": "NA", "venue": "v", "text": "null"}]


def test_label_spellings(load):
    positives = ["1", "1.0", "TRUE", " Yes", "Suggestion"]
    negatives = ["0", "-1", "false", "N", "non-suggestion", "Not a suggestion"]
    data = "sentence,label\n" + "".join(
        f"x,{label}\n" for label in [*positives, *negatives, "2", "maybe"]
    )
    result = load("labelled.csv", data + ",1\n", "labelled")
    assert [row["label"] for row in result.rows] == [True] * len(positives) + [False] * len(
        negatives
    )
    assert [line for line, _ in result.rejects] == [13, 14, 15]
    assert result.rejects[-1] == (15, "text is empty")


@pytest.mark.parametrize("name", ["labelled.csv", "labelled"])
def test_texts_and_labels_are_found_without_a_header(load, name):
    data = "1_1,Add maps,1\n1_2,Review,0\n1_3,No way,0\n"
    assert [row["label"] for row in load(name, data, "labelled").rows] == [True, False, False]
    assert [row["text"] for row in load(name, data, "texts").rows] == [
        "Add maps",
        "Review",
        "No way",
    ]


@pytest.mark.parametrize(
    "cell", ["[u'Bars', u'Thai']", '["Bars","Thai"]', "Bars, Thai", "Bars|Thai"]
)
def test_lists_in_a_cell(load, cell):
    rows = load("venues.tsv", f"business_id\tcategories\nb\t{cell}\n", "venues").rows
    assert rows == [{"venue": "b", "categories": ["Bars", "Thai"]}]


def test_one_column_of_texts_keeps_its_commas(load):
    rows = load("texts.csv", 'Add maps\nHi, add this\n"Well, no"\nA, b, c\n', "texts").rows
    assert [row["text"] for row in rows] == ["Add maps", "Hi, add this", "Well, no", "A, b, c"]


def test_yelp_user_table_expands_to_friendships(load):
    rows = load("users.csv", 'user_id,friends\na,"b, c"\nd,None\n', "friends").rows
    assert rows == [{"user": "a", "friend": "b"}, {"user": "a", "friend": "c"}]


@pytest.mark.parametrize("title", ["Survey, March\n\n", "sep=,\n", "Source: app\nRows: 2\n"])
def test_a_title_above_a_lone_text_column_is_skipped(load, title):
    result = load("one.csv", f'{title}text\nAdd a dark mode\n"Nice, thanks"\n', "texts")
    assert [row["text"] for row in result.rows] == ["Add a dark mode", "Nice, thanks"]
