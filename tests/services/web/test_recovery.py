"""The page from an empty start, with tokens, and through outages of each store."""

import signal
from contextlib import contextmanager

from playwright.sync_api import expect

from deploy.local import Kafka, Redis
from tests.services.http.running import Tipcast
from tests.services.web.actions import click_button, open_view, send_tip

REVIEWS = "Guest reviews\n\nWho;Remark, full;When\n" + "".join(
    f"guest {index};The chowder was delicious, but the waiter was rude.;0{index}/03/2024\n"
    for index in range(1, 7)
)


def enter_token(page, reason, token):
    expect(page.get_by_role("dialog")).to_contain_text(reason)
    page.get_by_label("Token", exact=True).fill(token)
    page.keyboard.press("Enter")


def test_from_an_empty_start_to_a_report_and_through_a_restart(page, tmp_path):
    with Tipcast(tmp_path, read_token="reader", token="writer") as service:
        process = service.wait_until_serving()
        page.goto(service.url)
        enter_token(page, "Ask whoever", "wrong")
        enter_token(page, "was refused", "reader")
        expect(page.get_by_text("Nothing yet")).to_be_visible()
        open_view(page, service, "live", user="u1", venue="v1")
        send_tip(page, "Good soup")
        enter_token(page, "may only read", "wrong")
        expect(page.get_by_role("dialog")).to_contain_text("was refused")
        click_button(page, "Cancel")
        open_view(page, service, "venues")
        page.get_by_role("link", name="Import a file").click()

        upload = {"name": "reviews.csv", "mimeType": "text/csv", "buffer": REVIEWS.encode()}
        page.get_by_label("File", exact=True).set_input_files(upload)
        enter_token(page, "may only read", "writer")
        expect(page.get_by_text("Choose the column for")).to_be_visible()
        for field, column in [("User", "Who"), ("Text", "Remark, full"), ("Time", "When")]:
            page.locator(f"[data-key='field {field.lower()}']").select_option(column)
            expect(page.locator("main [aria-busy=false]")).to_be_visible()
        page.locator("[data-key='field venue']").select_option(label="The same for every row…")
        page.get_by_label("The venue of every row").fill("Elm Street")
        page.keyboard.press("Enter")
        expect(page.get_by_text("could be day first")).to_be_visible()
        page.get_by_label("Dates").select_option("day-first")
        expect(page.locator(".rows tbody tr").last).to_contain_text("Mar 6, 2024")
        assert service.wait_until_up_to_date()["tips"] == 0
        click_button(page, "Import 6 rows")
        expect(page.get_by_text("Annotating: done")).to_be_visible()
        page.get_by_role("link", name="Open a venue's report").click()
        page.get_by_role("link", name="Elm Street").click()
        expect(page.locator(".praise")).to_contain_text("Chowder6 people")

        process.stop()
        open_view(page, service, "venues")
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        service.wait_until_serving()
        expect(page.locator(".venue-list")).to_contain_text("Elm Street")
        expect(page.locator("#outage")).to_be_hidden()


@contextmanager
def suspend_server(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_two_workers_through_outages_of_redis_and_kafka(page, tmp_path):
    with (
        Kafka(tmp_path / "kafka") as kafka,
        Redis(tmp_path / "redis") as redis,
        Tipcast(tmp_path, kafka=kafka.address, redis=redis.url, partitions=2, topics=4) as service,
    ):
        for index in range(2):
            service.start("worker", data_dir=tmp_path / f"worker-{index}")
        service.wait_until_serving("serve")
        tips = [{"user": f"u{n}", "venue": f"v{n % 4}", "text": "Great chowder"} for n in range(8)]
        service.post("/v1/tips", tips)
        service.wait_until_settled(workers=2)
        open_view(page, service, "venues")
        expect(page.locator(".venue-list li")).to_have_count(4)
        status, banner = page.locator("#status"), page.locator("#outage")

        with suspend_server(redis):
            expect(banner).to_contain_text("store is unavailable")
            open_view(page, service, "live", user="u1", venue="unread-venue")
            send_tip(page, "Good soup")
            expect(page.get_by_text("Sent: Good soup")).to_be_visible()
            open_view(page, service, "venues", venue="unread-venue")
        expect(page.locator("main header").first).to_contain_text("1 tip by 1 person")

        with suspend_server(kafka):
            expect(banner).to_contain_text("queue is unavailable")
            open_view(page, service, "live", user="u2", venue="v0")
            expect(page.locator(".explanation")).to_contain_text("the tips at this venue")
            send_tip(page, "Good bread")
            expect(page.locator("form > .error")).not_to_be_empty()
        expect(banner).to_be_hidden()
        click_button(page, "Send the tip")
        expect(status).to_have_text("Up to date, 10 tips")
