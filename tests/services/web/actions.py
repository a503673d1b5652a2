"""Steps that the page's tests share."""

import csv
from urllib.parse import urlencode

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>\"'/#?"


def open_view(page, service, view, **parameters):
    page.goto(f"{service.url}/#/{view}" + (f"?{urlencode(parameters)}" if parameters else ""))
    wait_until_loaded(page)


def wait_until_loaded(page):
    expect(page.locator("main .region[aria-busy=false]").first).to_be_visible()


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def download_rows(page, button_name):
    with page.expect_download() as download:
        click_button(page, button_name)
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def send_tip(page, text):
    page.get_by_label("Text", exact=True).fill(text)
    click_button(page, "Send the tip")
