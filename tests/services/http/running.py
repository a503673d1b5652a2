"""tipcast as its users run it, with a client."""

import httpx

from tests.support.stack import Stack, wait_until


def make_auth_header(token):
    return {"Authorization": f"Bearer {token}"}


def parse_metrics(metrics):
    """Map each series of a Prometheus text page to its value."""
    lines = (line.rpartition(" ") for line in metrics.splitlines() if not line.startswith("#"))
    return {series: float(value) for series, _, value in lines}


class Tipcast(Stack):
    def __init__(self, directory, **settings):
        super().__init__(directory, **settings)
        headers = make_auth_header(settings["token"]) if "token" in settings else {}
        self.client = httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)

    def get(self, path, **parameters):
        return self.client.get(path, params=parameters).raise_for_status().json()

    def post(self, path, body, **headers):
        return self.client.post(path, json=body, headers=headers).raise_for_status().json()

    def suggest_topics(self, **parameters):
        return self.get("/v1/suggestions/topics", **parameters)

    def wait_until_up_to_date(self):
        """Poll the service until it reports `settled`, and return that status."""
        return wait_until(lambda: (status := self.get("/v1/status"))["settled"] and status, 240)
