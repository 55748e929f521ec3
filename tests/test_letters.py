"""`reprise dlt list`, `show` and `resolve`, and letters that are put back by hand."""

import json
from datetime import UTC, datetime

import pytest
from harness import ROOT, Message, attempts, fixed, keys, probe, scripted, unique
from harness.letters import Letters, dead_lettered, outcome

FIXTURES = ROOT / "tests/fixtures"


def in_utc(ms):
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat(timespec="milliseconds")


def test_letters_are_grouped_and_shown_as_their_handler_saw_them(pipeline, broker):
    it = pipeline(broker, partitions=2, retry=fixed(1, retries=1))
    declined = [scripted(key, "fail declined no funds", partition=1) for key in "ab"]
    odd = scripted("c", "fail declined \x1b[2Jexpired", value=b"\xff", partition=0)
    letters, host = dead_lettered(it, *declined, odd)

    written = {letter.key: letter.timestamp for letter in it.dead_letters()}
    large, small = letters.list()["groups"]
    assert (large["kind"], large["reason"], large["open"]) == ("declined", "no funds", 2)
    assert [large["first"], large["last"]] == sorted([written[b"a"], written[b"b"]])
    assert (small["open"], small["last"]) == (1, written[b"c"])

    [shown] = letters.show("--key", "c")
    assert shown["id"] == host.calls("c")[0].id
    assert shown["headers"] == [{"name": name, "value": it.decode()} for name, it in odd.headers]
    assert (shown["value_base64"], shown["attempts"], shown["group"]) == ("/w==", 2, it.group)
    for command in ("list", "show"):
        printed = letters.text(command)
        assert r"\u{1b}[2Jexpired" in printed and "\x1b" not in printed
    assert not broker.exists(letters.progress_topic())


def test_each_filter_chooses_its_letters(pipeline, kafka):
    it = pipeline(kafka, retry=fixed(1, retries=0))
    dead_lettered(it, scripted("old", "fail late too slow", value="Berlin"))
    letters, host = dead_lettered(it, scripted("new", "fail empty"), Message("other"))
    between = in_utc(min(letter.timestamp for letter in it.dead_letters()[1:]))
    for filters, expected in {
        ("--since", between): ["new", "other"],
        ("--until", between, "--since", "1h"): ["old"],
        ("--kind", "late", "--kind", "empty"): ["new", "old"],
        ("--text", "bERLIN"): ["old"],
        ("--reason", "too slow"): ["old"],
        ("--id", host.calls("new")[0].id): ["new"],
        ("--letter", f"{it.dead_letter_topic}/0@0"): ["old"],
        ("--limit", "1"): ["old"],
    }.items():
        assert letters.keys(*filters) == expected, filters
    assert letters.list("--kind", "late", "--key", "new")["groups"] == []


def test_no_replay_takes_a_resolved_letter(pipeline, broker):
    letters, _ = dead_lettered(pipeline(broker), Message("a"), Message("b"), Message("c"))
    assert letters.resolve("--all", "--dry-run") == 3
    assert letters.resolve("--key", "b") == 1
    assert sorted(call.key for call in letters.replay().calls()) == ["a", "c"]
    states = {letter["key"]: letter["state"] for letter in letters.show("--closed")}
    assert states == {"a": "replayed", "b": "resolved", "c": "replayed"}
    assert "0 open, 2 replayed, 1 resolved" in letters.text("list")


def test_mistakes_are_refused_by_name(pipeline, reprise, kafka):
    letters = Letters(pipeline(kafka))
    assert letters.list()["groups"] == []
    assert "`main`" in reprise.refusal("dlt", "list", "mian", *letters.it.write())
    assert "--all" in letters.refusal("resolve")
    assert "no letter `x/0@1`" in letters.refusal("resolve", "--letter", "x/0@1")
    assert "how long ago" in letters.refusal("list", "--since", "3")
    assert '"100/s"' in letters.refusal("replay", "--rate", "fast")
    # The probe was built without `restore`.
    letters.it.settings["recover"] = [probe()]
    assert "keeps no dead letters that can be read back" in letters.refusal("list")


def test_released_letters_are_read(pipeline, reprise, broker):
    it = pipeline(broker)
    broker.create(it.dead_letter_topic)

    def fixture(name):
        text = (FIXTURES / f"{name}-{broker.kind}.jsonl").read_text()
        return text.replace("orders", it.topic).replace("billing", it.group)

    reprise.command("produce", it.dead_letter_topic, *it.write(), stdin=fixture("dead-letters"))
    expected = [json.loads(line) for line in fixture("dead-letters-read").splitlines()]
    for letter, wanted in zip(Letters(it).show(), expected, strict=True):
        assert {name: letter[name] for name in wanted} == wanted


def test_a_letter_copied_back_to_its_source_is_an_ordinary_message(pipeline, broker):
    it = pipeline(broker, retry=fixed(1, retries=1))
    letters, first = dead_lettered(it, scripted("a", "version bad fail"))
    [letter] = it.dead_letters()
    _, second = dead_lettered(it, Message(letter.key, letter.value, letter.headers))
    assert attempts(second.calls()) == [1, 2]
    ids = [first.calls()[0].id, second.calls()[0].id]
    assert ids[0] != ids[1]
    assert [call.id for call in letters.replay().calls()] == ids


def test_a_retry_copy_copied_back_to_its_source_is_an_ordinary_message(pipeline, broker):
    it = pipeline(broker, retry_mode="topic", retry=fixed(10, retries=1))
    it.produce(scripted("a", "first 1 fail"))
    original = it.run().calls()[0]
    [copy] = broker.read(broker.retry_topic(it.topic, it.group))
    it.produce(Message(copy.key, copy.value, copy.headers))
    calls = it.run().calls()
    assert attempts(calls) == [1, 2]
    assert calls[0].id == calls[1].id != original.id


@pytest.mark.parametrize("place", ["source", "dead-letter"])
def test_no_header_chooses_a_topic_that_is_written_to(pipeline, broker, place):
    it = pipeline(broker, retry_mode="topic", retry=fixed(10, retries=1))
    elsewhere = unique("elsewhere")
    names = [
        "kafka_dlt-original-topic",
        "kafka_original-topic",
        "REAL_TOPIC",
        "reprise-origin-topic",
        "reprise-retry-topic",
        "reprise-retry-destination",
    ]
    groups = ["kafka_dlt-original-consumer-group", "REAL_SUBSCRIPTION", "reprise-retry-group"]
    headers = dict.fromkeys(names, elsewhere) | dict.fromkeys(groups, it.group)
    message, letters = scripted("a", "fail", headers=headers), Letters(it)
    if place == "source":
        it.produce(message)
        it.run()
    else:
        broker.produce(broker.create(it.dead_letter_topic), [message])

    # On Kafka the header is all that says whose letter it is. On Pulsar the topic's name does.
    is_foreign = (place, broker.kind) == ("dead-letter", "kafka")
    assert outcome(letters.replay("--ungrouped")) == (0, 0 if is_foreign else 1, 0)
    assert keys(it.dead_letters()) == (["a"] if is_foreign else ["a", "a"])
    derived = broker.dead_letter_topic(elsewhere, it.group), broker.retry_topic(elsewhere, it.group)
    assert not any(map(broker.exists, [elsewhere, *derived]))
