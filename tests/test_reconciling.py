"""examples/reconcile does what the top of its pipelines.toml says."""

import os
import signal
import subprocess
import sys
from urllib.parse import unquote

from harness import ROOT, Reply

EXAMPLE = ROOT / "examples/reconcile"


class Payments:
    """During its outage it charges customer 1 without saying so, and nobody else."""

    def __init__(self):
        self.is_down, self.customers, self.charged, self.asked = True, {}, [], []

    def respond(self, request):
        if request.method == "POST":
            customer = request.headers["reprise-key"]
            self.customers[request.headers["idempotency-key"]] = customer
            if not self.is_down:
                self.charged.append(customer)
            return Reply(504 if self.is_down else 200)
        customer = self.customers[unquote(request.path.removeprefix("/charges/"))]
        self.asked.append(customer)
        if customer == "customer-3" and self.asked.count(customer) == 1:
            return Reply(503)
        return Reply(200 if customer in ["customer-1", *self.charged] else 404)


def test_each_open_letter_is_resolved_or_replayed_once_the_service_can_say(reprise, web):
    payments = Payments()
    web.respond, env = payments.respond, {"PAYMENTS_URL": web.url, "no_proxy": "127.0.0.1"}
    host = reprise.start("-c", EXAMPLE / "pipelines.toml", env=env)
    address = host.wait_for_log(r"127\.0\.0\.1:\d+")[0]
    reprise.command("tail", "orders.DLT", "--address", address, "--follow", "--limit", 3)
    payments.is_down = False

    options = "-c", EXAMPLE / "pipelines.toml", "--address", address
    command = [sys.executable, EXAMPLE / "reconcile.py", "--every", "0.5", *options]
    printed = reprise.directory / "printed"
    with printed.open("w") as out:
        script = subprocess.Popen(command, env=os.environ | env, stdout=out, start_new_session=True)
    try:
        host.wait_for(lambda: printed.read_text().count("1 handled") == 2, "two rounds")
    finally:
        os.killpg(script.pid, signal.SIGKILL)
        script.wait()

    shown = reprise.command("dlt", "show", "billing", "--closed", "--json", *options, env=env)
    assert {letter["key"]: letter["state"] for letter in shown.json_lines()} == {
        "customer-1": "resolved",
        "customer-2": "replayed",
        "customer-3": "replayed",
    }
    assert payments.charged == ["customer-2", "customer-3"]
    assert len(payments.customers) == 3
