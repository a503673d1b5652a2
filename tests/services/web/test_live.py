"""Sending from the page, in Chromium."""

from playwright.sync_api import expect

from tests.services.web.actions import click_button, open_view, send_tip


def test_ambiguous_venue_and_blank_text_are_refused(page, sample):
    tip_count = sample.wait_until_up_to_date()["tips"]
    open_view(page, sample, "live", user="page-user")
    venue_box = page.get_by_role("combobox", name="Venue")
    venue_box.fill("oyster")
    send_tip(page, "Good soup")
    expect(page.get_by_text("Choose a venue first")).to_be_visible()
    expect(venue_box).to_have_value("oyster")
    venue_box.press("ArrowDown")
    page.get_by_role("option", name="Use this text as a new id").click()
    send_tip(page, "   ")
    expect(page.get_by_text("A tip needs some text")).to_be_visible()
    assert "venue=oyster" in page.url
    assert sample.wait_until_up_to_date()["tips"] == tip_count


def test_resent_tip_counts_once_and_can_be_deleted(page, sample):
    def drop_response(route):
        route.fetch()
        route.abort()

    tip_count = sample.wait_until_up_to_date()["retained_tips"]
    open_view(page, sample, "live", user="page-user", venue="page-venue")
    page.route("**/v1/tips", drop_response, times=1)
    send_tip(page, "Wonderful espresso and a great latte")
    expect(page.get_by_text("cannot be reached")).to_be_visible()
    click_button(page, "Send the tip")
    expect(page.locator(".explanation")).to_contain_text("the tips at this venue")
    expect(page.get_by_text("Sent: Wonderful")).to_be_visible()
    assert sample.wait_until_up_to_date()["retained_tips"] == tip_count + 1
    click_button(page, "A tweet")
    page.reload()
    page.get_by_label("Text", exact=True).fill("@numbat the sunset was lovely")
    click_button(page, "Send the tweet")
    click_button(page, "This is a suggestion")
    click_button(page, "Delete this tip")
    expect(page.locator("#status")).to_have_text(f"Up to date, {tip_count:,} tips")
    expect(page.locator(".explanation")).to_contain_text("This venue has no tips")
    open_view(page, sample, "inbox", target="@numbat")
    expect(page.locator(".theme")).to_contain_text("sunset")
