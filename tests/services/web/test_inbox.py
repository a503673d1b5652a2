"""Triage in the inbox, in Chromium."""

from playwright.sync_api import expect

from tests.services.web.actions import click_button, download_rows, open_view

SUBJECTS = ["a dark mode", "a child seat option", "wheelchair ramps"]


def post_requests(service, target):
    tweets = [
        {"user": f"{target}{index}-{copy}", "text": f"@{target} please add {subject}", "time": time}
        for index, subject in enumerate(SUBJECTS)
        for copy, time in enumerate(["2024-03-01", "2024-03-05", "2024-03-09"][index:])
    ]
    service.post("/v1/tweets", tweets)


def assert_counts_agree(page, text_count, theme_count):
    expect(page.locator(".inbox h2")).to_contain_text(f"{text_count} suggestion")
    expect(page.locator(".targets [aria-pressed=true] .number")).to_have_text(str(text_count))
    expect(page.locator(".theme")).to_have_count(theme_count)
    assert len(download_rows(page, "Export texts")) == text_count
    assert len(download_rows(page, "Export themes")) == theme_count


def test_counts_agree_with_the_export_as_texts_arrive_and_dates_change(page, sample):
    open_view(page, sample, "inbox", target="@quokka")
    expect(page.get_by_text("No suggestion matches")).to_be_visible()
    post_requests(sample, "quokka")
    assert_counts_agree(page, 6, 3)
    page.get_by_label("To", exact=True).fill("2024-03-05")
    assert_counts_agree(page, 3, 2)
    page.get_by_label("Search").fill("child")
    assert_counts_agree(page, 1, 1)
    page.get_by_label("From", exact=True).fill("2024-03-06")
    expect(page.locator(".notice")).to_contain_text("must not be later")
    click_button(page, "Export texts")
    expect(page.locator("#toasts")).to_contain_text("must not be later")


def test_triage_by_keyboard(page, sample):
    post_requests(sample, "wombat")
    open_view(page, sample, "inbox", target="@wombat")
    heading, press = page.locator(".inbox h2"), page.keyboard.press
    expect(heading).to_have_text("6 suggestions in 3 themes")
    for key in "jjh":
        press(key)
    expect(heading).to_have_text("4 suggestions in 2 themes")
    expect(page.locator(".theme").nth(1)).to_be_focused()
    press("z")
    expect(heading).to_have_text("6 suggestions in 3 themes")
    press("m")
    press("ArrowDown")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(2)
    for key in ("ArrowDown", "Enter", "Enter"):
        press(key)
    expect(heading).to_have_text("6 suggestions in 2 themes")
    page.locator(".theme").first.press("r")
    page.keyboard.type("Next release\n")
    expect(page.locator(".theme h3").first).to_have_text("Next release")
    press("Enter")
    expect(page.locator(".groups li")).to_have_count(3)
    page.locator(".groups button").last.click()
    expect(page.locator(".text")).to_have_count(1)
    for key in "jc":
        press(key)
    expect(page.locator(".theme-header")).to_contain_text("3 texts")
    press("z")
    expect(page.locator(".theme-header")).to_contain_text("4 texts")
    corrections = sample.get("/v1/corrections")["corrections"]
    assert [entry for entry in corrections if "@wombat" in entry["text"]] == []
    press("u")
    expect(heading).to_have_text("6 suggestions in 2 themes")


def test_overview_links_to_the_evidence(page, sample):
    [theme] = sample.get("/v1/themes", type="suggestion", limit=1)["themes"]
    page.goto(sample.url)
    page.get_by_role("region", name="Top requests").get_by_role("link").first.click()
    expect(page.locator(".theme-header")).to_contain_text(f"{theme['count']} texts")
    expect(page.locator(".text")).to_have_count(min(theme["count"], 20))
