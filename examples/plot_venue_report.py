"""From a CSV file of tips to a chart of one venue's report. Start `tipcast up` first.

    python examples/plot_venue_report.py examples/synthetic_tips.csv pier-nine report.png

The file needs the columns user, venue and text. The chart needs matplotlib: tipcast[evaluate].
"""

import csv
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

import tipcast

csv_path, venue, chart_path = sys.argv[1:]

with tipcast.Client() as client, Path(csv_path).open(encoding="utf-8-sig", newline="") as file:
    response = client.send_tips(csv.DictReader(file))
    print(f"{response.accepted} tips accepted, {len(response.rejected)} rejected")
    client.wait_until_settled()
    report = client.get_report(venue, limit=8)

# Labels come from users' text, in which "$" does not begin a formula.
matplotlib.rcParams["text.parse_math"] = False
figure = Figure(figsize=(10, 4), layout="constrained")
figure.suptitle(f"{report.name or venue}: {report.tip_count} tips by {report.author_count} authors")
sections = [("Praise", report.praise, "tab:blue"), ("Complaints", report.complaints, "tab:orange")]
for axes, (title, highlights, color) in zip(
    figure.subplots(1, 2, sharex=True), sections, strict=True
):
    labels = [highlight.label for highlight in highlights]
    author_counts = [highlight.author_count for highlight in highlights]
    axes.bar_label(axes.barh(range(len(labels)), author_counts, color=color), padding=3)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(title=title, xlabel="Authors", ylim=(7.5, -0.5), xmargin=0.1)
    print(f"{title}: {labels}")
figure.savefig(chart_path)
