"""What every host runs."""

from dataclasses import dataclass

MODES = "memory", "redeliver", "topic"
RETRIES, DELAY_MS = 3, 100
FIRST_PARTITIONS = 4
# The retry topics that the load's waits reach, and the seconds for which they hold a copy.
RUNGS = {"": 0, "-5s": 5}


@dataclass
class Pipeline:
    """Its name is that of its group and its topic too."""

    broker: str
    mode: str
    # How the checker is to judge it: the first two fields of a recording's `rules`.
    rules: str
    # One failure holds up a whole partition.
    stalls: bool = False

    @property
    def name(self):
        return f"{self.broker}-{self.mode}"

    @property
    def output(self):
        return f"{self.name}-out"

    def table(self, handler, breaker):
        return {
            "broker": self.broker,
            "topics": [self.name],
            "group": self.name,
            "output": self.output,
            "retry_mode": self.mode,
            "retry": {"plugin": "fixed", "delay": f"{DELAY_MS}ms", "retries": RETRIES},
            "breaker": None if breaker else False,
            "commit_interval": "500ms",
            # The witness shares its log's allowance among this many instances.
            "concurrency": 4,
            "handler": handler,
        }
