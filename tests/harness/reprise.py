"""The binary under test."""

import json
import os
import re
import signal
import subprocess
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from . import toml, usage
from .waiting import PATIENCE, wait_for

ROOT = Path(__file__).parents[2]
CALL = re.compile(
    r"probe hook=(\w+) id=(\S+) key=(\S*) attempt=(\d+) time=(\d+) version=([\w.-]*)"
    r"(?: kind=([\w-]+))?(?: elapsed=(\d+))?.*\n"
)


@dataclass
class Call:
    """A line that the probe logged as one of its hooks began."""

    hook: str
    id: str
    key: str
    attempt: int
    time: int
    version: str
    kind: str
    elapsed: str


def calls_of(hosts, key=None):
    """The handler calls of several hosts, in order of time."""
    return sorted((call for host in hosts for call in host.calls(key)), key=lambda call: call.time)


def attempts(calls):
    return [call.attempt for call in calls]


def gaps(calls):
    """The milliseconds between each call and the next."""
    return [later.time - earlier.time for earlier, later in pairwise(calls)]


class Reprise:
    """Runs commands in one test's directory, and kills those that the test leaves running."""

    def __init__(self, directory):
        self.directory = directory
        self.hosts = []

    def close(self):
        for host in self.hosts:
            host.kill()

    def configure(self, document, name="pipelines.toml"):
        """Takes the file's text, or its tables as a dict. A running host never sees half of it."""
        draft = self.directory / f"{name}.draft"
        draft.write_text(document if isinstance(document, str) else toml.dumps(document))
        return draft.replace(self.directory / name)

    def spawn(self, *arguments, env=None, stdin=b""):
        stem = self.directory / f"{len(self.hosts)}-{arguments[0]}"
        self.hosts.append(Host(stem, arguments, env or {}, stdin))
        return self.hosts[-1]

    def command(self, *arguments, **options):
        """Runs a command that must succeed."""
        return self.spawn(*arguments, **options).finish()

    def refusal(self, *arguments, **options):
        """Runs a command that must fail with an error, not a crash, and returns its stderr."""
        host = self.spawn(*arguments, **options)
        assert host.wait() in (1, 2), host.log_tail()
        return host.log

    def start(self, *arguments, **options):
        """Starts `reprise run`, and returns once it has subscribed."""
        host = self.spawn("run", "--json", *arguments, **options)
        host.wait_for_log(r"\bready\b")
        return host

    def run(self, *arguments, **options):
        return self.command("run", "--json", "--until-idle", *arguments, **options)


class Host:
    """One process."""

    def __init__(self, stem, arguments, env, stdin):
        self.log_file, self.out_file = stem.with_suffix(".log"), stem.with_suffix(".out")
        in_file = stem.with_suffix(".in")
        in_file.write_bytes(stdin.encode() if isinstance(stdin, str) else stdin)
        with (
            in_file.open() as given,
            self.out_file.open("w") as out,
            self.log_file.open("w") as log,
        ):
            self.process = subprocess.Popen(
                [os.environ["REPRISE"], *map(str, arguments)],
                cwd=stem.parent,
                env=os.environ | env,
                stdin=given,
                stdout=out,
                stderr=log,
            )

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    @property
    def stdout(self):
        return self.out_file.read_text()

    def log_tail(self):
        return "\n".join(line[:300] for line in self.log.splitlines()[-40:])

    def json_lines(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    def summary(self, pipeline="main"):
        return json.loads(self.stdout)["pipelines"][pipeline]

    def calls(self, key=None, hook="handler"):
        return [
            Call(found, id, its_key, int(attempt), int(time), *rest)
            for found, id, its_key, attempt, time, *rest in CALL.findall(self.log)
            if found == hook and key in (None, its_key)
        ]

    def peak_memory_mib(self):
        return usage.peak_mib(self.process.pid)

    def cpu_seconds(self):
        return usage.cpu_seconds(self.process.pid)

    def open_files(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def wait_for(self, condition, what, timeout=PATIENCE):
        """Fails at once if the process ends first."""

        def check():
            ended = self.process.poll() is not None
            result = condition()
            assert result or not ended, f"reprise ended before {what}:\n{self.log_tail()}"
            return result

        return wait_for(check, what, timeout)

    def wait_for_log(self, pattern):
        return self.wait_for(lambda: re.search(pattern, self.log), f"{pattern!r} in the log")

    def wait_for_calls(self, count, key=None, hook="handler"):
        self.wait_for(lambda: len(self.calls(key, hook)) >= count, f"{count} calls of the {hook}")
        return self.calls(key, hook)

    def wait(self, timeout=PATIENCE):
        return self.process.wait(timeout)

    def finish(self, timeout=PATIENCE):
        assert self.wait(timeout) == 0, self.log_tail()
        return self

    def stop(self):
        """Sends SIGTERM, and expects a clean exit."""
        self.process.send_signal(signal.SIGTERM)
        return self.finish()

    def kill(self):
        self.process.kill()
        self.wait()
        return self
