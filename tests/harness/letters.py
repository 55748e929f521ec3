"""`reprise dlt` on one pipeline."""

from .pipeline import probe


class Letters:
    def __init__(self, pipeline):
        self.it, self.reprise = pipeline, pipeline.reprise

    def arguments(self, command, *more):
        return "dlt", command, "main", *self.it.write(), *more

    def spawn(self, command, *more):
        return self.reprise.spawn(*self.arguments(command, "--json", *more))

    def text(self, command, *more):
        return self.reprise.command(*self.arguments(command, *more)).stdout

    def refusal(self, command, *more):
        return self.reprise.refusal(*self.arguments(command, *more))

    def list(self, *more):
        return self.spawn("list", *more).finish().json_lines()[0]

    def show(self, *more):
        return self.spawn("show", *more).finish().json_lines()

    def keys(self, *more):
        return sorted(letter["key"] for letter in self.show(*more))

    def replay(self, *more):
        return self.spawn("replay", *more).finish()

    def resolve(self, *more):
        return self.spawn("resolve", *more).finish().json_lines()[0]["resolved"]

    def progress_topic(self):
        topic, group = self.it.dead_letter_topic, self.it.group
        on_kafka = self.it.broker.kind == "kafka"
        return f"{topic}.{group}.replays" if on_kafka else f"{topic}-{group}-REPLAYS"


def dead_lettered(it, *messages, **options):
    """Has version `bad` of the probe give up on the messages, and puts version `good` in."""
    it.settings["handler"] = probe(version="bad", handler="permanent declined")
    it.produce(*messages, **options)
    host = it.run()
    it.settings["handler"] = probe(version="good")
    return Letters(it), host


def outcome(replay):
    """How many were handled, failed again, and are left."""
    [summary] = replay.json_lines()
    return summary["handled"], summary["failed_again"], summary["left"]
