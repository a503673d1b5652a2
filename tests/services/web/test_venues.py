"""The venue list, the report, the lookup and the topics, in Chromium."""

import re

from playwright.sync_api import expect

from tests.services.web.actions import MARKUP, click_button, open_view, wait_until_loaded

VENUE = "harbor-oyster-bar"
VIEWS = [
    *("overview", "venues", f"venues?venue={VENUE}", f"venues?venue={VENUE}&compare={VENUE}"),
    *("inbox", f"lookup?venue={VENUE}", "topics", "live"),
]


def test_every_view_fits_a_phone(page, sample):
    page.set_viewport_size({"width": 340, "height": 700})
    for view in VIEWS:
        open_view(page, sample, view)
        expect(page.locator("h1")).to_be_visible()
        expect(page.locator(".notice")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, view


def test_report_opens_marked_quotes_and_prints_on_one_page(page, sample):
    highlight = sample.get(f"/v1/venues/{VENUE}/report")["praise"][0]
    open_view(page, sample, "venues", venue=VENUE)
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1
    page.locator("time-chart").press("ArrowRight")
    expect(page.locator(".tooltip")).to_contain_text(re.compile(r"\d{4}.*Positive: \d"))
    expect(page.locator(".praise li").first).to_contain_text(f"{highlight['author_count']} people")
    page.locator(".praise button").first.click()
    page.reload()
    dialog = page.get_by_role("dialog")
    quotes = sample.get(f"/v1/venues/{VENUE}/quotes", highlight=highlight["id"])
    expect(dialog).to_contain_text(f"{quotes['total']} distinct texts")
    expect(dialog.locator("mark").first).to_be_visible()
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("highlight"))
    for first, last, message in [
        ("0015-01-01", "", "four-digit year"),
        ("2020-01-02", "2020-01-01", "must not be later"),
        ("1990-01-01", "1990-01-01", "No tips in this period"),
    ]:
        page.get_by_label("From", exact=True).fill(first)
        page.get_by_label("To", exact=True).fill(last)
        expect(page.locator(".notice")).to_contain_text(message)


def test_branches_are_distinguished_and_compared(page, sample):
    open_view(page, sample, "venues", q="zorro", count=3)
    expect(page.get_by_text("No venue matches")).to_be_visible()
    branches = [{"venue": f"z{n}", "name": "Zorro's", "address": f"{n} Elm St"} for n in range(40)]
    sample.post("/v1/venues", branches)
    sample.post("/v1/tips", [{"user": "a", "venue": v, "text": "Good tacos"} for v in ("z8", "z9")])
    expect(page.locator(".venue-list li").first).to_contain_text("8 Elm St1 tip")
    click_button(page, "Show more")
    expect(page.locator(".venue-list li").nth(36)).to_be_focused()
    page.keyboard.press("Enter")
    page.get_by_role("link", name="All venues").click()
    expect(page.locator(".venue-list li")).to_have_count(40)
    expect(page.locator(".venue-list li").nth(36)).to_be_in_viewport()
    expect(page.get_by_label("Search")).to_have_value("zorro")
    page.get_by_role("link", name="8 Elm St 1 tip").click()
    page.get_by_role("link", name="Compare with its other branches").click()
    expect(page.locator("thead")).to_contain_text(re.compile("8 Elm St.*9 Elm St"))


def test_lookup_by_keyboard(page, sample):
    open_view(page, sample, "lookup")
    venue_box = page.get_by_role("combobox", name="Venue")
    venue_box.fill("harbor oyster bar")
    venue_box.press("Enter")
    prompt = sample.get("/v1/suggestions/prompts", venue=VENUE)["prompts"][0]["text"]
    expect(page.locator(".prompts li").first).to_have_text(prompt)
    venue_box.fill("o")
    expected_name = page.get_by_role("option").nth(1).locator("span").text_content()
    for key in ("ArrowDown", "ArrowDown", "Tab", "ArrowDown"):
        page.keyboard.press(key)
    expect(venue_box).to_have_value(expected_name)
    expect(page.get_by_role("option").first).to_contain_text("at this venue")
    page.keyboard.type("u361\n")
    expect(page.locator(".explanation")).to_contain_text("friends")
    page.reload()
    expect(venue_box).to_have_value(expected_name)


def test_markup_stays_text(page, sample):
    request = f"@markupco please add a ramp {MARKUP}"
    sample.post("/v1/venues", {"venue": MARKUP, "name": MARKUP, "categories": [MARKUP]})
    sample.post("/v1/tips", {"user": MARKUP, "venue": MARKUP, "text": f"Great oysters {MARKUP}"})
    sample.post("/v1/tweets", {"user": MARKUP, "text": request})
    sample.wait_until_up_to_date()
    open_view(page, sample, "venues", q="onerror")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    open_view(page, sample, "inbox", target="@markupco")
    page.locator(".theme a").click()
    expect(page.locator(".text footer")).to_contain_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)
    open_view(page, sample, "lookup", user=MARKUP, venue=MARKUP)
    expect(page.locator(".explanation")).to_contain_text("own tips and the tips at this venue")


def test_topic_is_found_by_its_label_and_renamed(page, sample):
    topic = [topic for topic in sample.get("/v1/topics")["topics"] if topic["words"]][-1]
    open_view(page, sample, "topics")
    page.get_by_label("Search").fill(" ".join(reversed(topic["label"].upper().split())))
    expect(page).to_have_url(re.compile("q="))
    page.reload()
    wait_until_loaded(page)
    card = page.locator(f"[data-topic='{topic['id']}']")
    card.get_by_role("button", name="Rename").click()
    name = f"{topic['label'][:60]} {MARKUP}"
    page.keyboard.type(name + "\n")
    expect(card.locator("h2")).to_have_text(name)
    expect(card.get_by_role("button", name="Rename")).to_be_focused()
