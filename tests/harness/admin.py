"""A running host with an admin side."""

import json
import re
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection

from .servers import free_port
from .waiting import PATIENCE

SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


@dataclass
class Answer:
    status: int
    headers: object
    text: str

    def json(self):
        assert self.status == 200, self.text
        return json.loads(self.text)


class Operated:
    """Starts a pipeline. `table` is its [admin], and a change counts from the next `write`."""

    def __init__(self, pipeline, watch=False, **table):
        self.pipeline, self.reprise, self.watch = pipeline, pipeline.reprise, watch
        self.port = free_port()
        self.table = {"listen": f"127.0.0.1:{self.port}"} | table
        self.host = self.reprise.start(*self.write())

    def write(self):
        self.file = self.pipeline.write(admin=self.table, watch=self.watch)
        return self.file

    def command(self, *arguments):
        return self.reprise.command(*arguments, *self.file).stdout

    def json(self, *arguments):
        return json.loads(self.command(*arguments, "--json"))

    def refusal(self, *arguments):
        return self.reprise.refusal(*arguments, *self.file)

    def request(self, path, method="GET", body=None, **headers):
        """It sends the token, unless `authorization` says otherwise. None leaves a header out."""
        if "token" in self.table:
            headers = {"authorization": f"Bearer {self.table['token']}"} | headers
        if body is not None:
            body, headers = json.dumps(body), {"content_type": "application/json"} | headers
        headers = {name.replace("_", "-"): it for name, it in headers.items() if it is not None}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())

    def status(self):
        return self.request("/api/status").json()["pipelines"][0]

    def messages(self):
        return self.request("/api/pipelines/main/messages").json()

    def holds(self):
        return {hold["reason"]: hold["text"] for hold in self.status()["holds"]}

    def wait_for(self, **wanted):
        """Returns the first status whose fields, or counts, have these values."""

        def matching():
            status = self.status()
            fields = status | status["counts"]
            return all(fields[name] == value for name, value in wanted.items()) and status

        return self.host.wait_for(matching, f"a status with {wanted}")

    def wait_for_hold(self, reason):
        return self.host.wait_for(lambda: self.holds().get(reason), f"the hold {reason}")

    def wait_for_no_hold(self):
        self.host.wait_for(lambda: not self.holds(), "nothing to hold it back")

    def samples(self):
        """Each line of /metrics, as its name, its labels and its value."""
        found = SAMPLE.findall(self.request("/metrics").text)
        return [(name, dict(LABEL.findall(labels)), float(it)) for name, labels, it in found]

    def metric(self, name, **labels):
        [value] = [
            value
            for found, its_labels, value in self.samples()
            if found == f"reprise_{name}" and labels.items() <= its_labels.items()
        ]
        return value
