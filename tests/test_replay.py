"""`reprise dlt replay`."""

import json
import random
import signal
from collections import Counter

from harness import Message, attempts, fixed, keys, probe, probe_build, scripted
from harness.admin import Operated
from harness.letters import Letters, dead_lettered, outcome
from harness.live import Live


def called(*replays):
    return [call.key for replay in replays for call in replay.calls()]


def wait_for_closed(letters, replay, count):
    def enough():
        return letters.list()["replayed"] == count

    replay.wait_for(enough, f"a checkpoint with {count} letters")


def test_a_replay_keeps_ids_and_order_counts_afresh_and_passes_the_filters(pipeline, broker):
    it = pipeline(broker, partitions=2, output=True, retry=fixed(10, retries=1))
    script = "version bad fail; first 1 fail"
    messages = [scripted(key, script, value=str(n)) for n, key in enumerate("abab")]
    letters, first = dead_lettered(it, *messages)
    it.settings |= {"retry_mode": "topic", "retry_topic": it.topic}
    it.settings["filters"] = [{"plugin": "ttl", "default": "1ms"}]

    assert "4 would be replayed" in letters.text("replay", "--dry-run")
    assert not broker.exists(letters.progress_topic())
    replay = letters.replay()
    assert outcome(replay) == (4, 0, 0)
    for key in "ab":
        assert attempts(replay.calls(key)) == [1, 2, 1, 2]
        assert [call.id for call in replay.calls(key)] == [call.id for call in first.calls(key)]
    assert sorted(copy.value for copy in it.outputs()) == [b"0", b"1", b"2", b"3"]
    assert len(broker.read(it.topic)) == len(it.dead_letters()) == 4
    assert letters.text("replay") == "0 handled, 0 failed again, 0 left\n"


def test_a_letter_that_fails_again_becomes_one_new_letter_for_a_later_run(pipeline, broker):
    it = pipeline(broker)
    letters, first = dead_lettered(it, scripted("a", "permanent broken"), Message("b"))
    assert outcome(letters.replay()) == (1, 1, 0)
    replay = letters.replay()
    assert (outcome(replay), called(replay)) == ((0, 1, 0), ["a"])
    shown = letters.show("--closed", "--key", "a")
    assert [letter["state"] for letter in shown] == ["replayed", "replayed", "open"]
    assert {letter["id"] for letter in shown} == {first.calls("a")[0].id}
    assert shown[0]["headers"] == shown[2]["headers"]


def test_a_stop_between_recover_steps_leaves_one_open_letter(pipeline, kafka):
    it = pipeline(kafka)
    letters, _ = dead_lettered(it, scripted("a", "permanent broken"))
    it.settings["recover"] = [{"plugin": "dead-letter"}, probe(recover="fail")]
    replay = letters.spawn("replay")
    replay.wait_for_calls(1, hook="recover")
    replay.process.terminate()
    assert (replay.wait(), outcome(replay)) == (1, (0, 1, 0))
    assert [letter["state"] for letter in letters.show("--closed")] == ["replayed", "open"]


def test_a_filtered_run_loses_none_of_the_letters_that_it_passed_over(pipeline, broker):
    """Every other letter of 12,000 takes more marks than one entry holds."""
    it = pipeline(broker, order="none")
    topic = broker.create(it.dead_letter_topic)
    options = {"batching_enabled": True} if broker.kind == "pulsar" else {}
    broker.produce(topic, [Message("ab"[n % 2], str(n)) for n in range(12_000)], **options)
    it.settings["handler"], letters = probe(quiet=True), Letters(it)
    assert letters.resolve("--key", "a") == 6000
    assert outcome(letters.replay("--ungrouped", "--text", "11999")) == (1, 0, 0)
    assert [int(letter["value"]) for letter in letters.show()] == list(range(1, 11_999, 2))


def test_a_replay_takes_only_its_groups_letters_and_ungrouped_ones_when_asked(pipeline, broker):
    shared = broker.create()
    recover = [{"plugin": "dead-letter", "topic": shared}]
    it = pipeline(broker, recover=recover)
    letters, _ = dead_lettered(it, Message("a"))
    others, _ = dead_lettered(pipeline(broker, topic=it.topic, recover=recover), Message("b"))
    broker.produce(shared, [Message("nameless")])

    assert {"open": 2, "ungrouped": 1, "others": 2}.items() <= letters.list().items()
    replay = letters.replay()
    assert (called(replay), replay.json_lines()[0]["ungrouped"]) == (["a"], 1)
    assert called(letters.replay("--ungrouped")) == ["nameless"]
    assert others.keys() == ["a", "b", "nameless"]


def replay_held_at_the_gate(pipeline, broker, gate):
    """Two of its three letters are closed, and `held` waits."""
    it = pipeline(broker, retry=fixed(200, retries="unlimited"), breaker=False)
    held = scripted("held", f"version bad permanent; {gate.step}")
    letters, _ = dead_lettered(it, Message("a"), held, Message("b"))
    it.settings["handler"] = gate.probe()
    replay = letters.spawn("replay")
    wait_for_closed(letters, replay, 2)
    return letters, replay


def test_a_second_replay_is_refused_and_a_stopped_one_repeats_nothing(pipeline, broker, gate):
    letters, first = replay_held_at_the_gate(pipeline, broker, gate)
    assert f"a replay (process {first.process.pid} " in letters.refusal("replay")
    assert "has been at work" in letters.refusal("resolve", "--all")

    first.process.send_signal(signal.SIGINT)
    assert (first.wait(), outcome(first)) == (1, (2, 0, 1))
    gate.open()
    second = letters.replay()
    assert called(second) == ["held"]
    assert "sign of life" not in second.log


def test_a_crash_repeats_nothing_from_before_the_last_checkpoint(pipeline, broker, gate):
    letters, first = replay_held_at_the_gate(pipeline, broker, gate)
    first.kill()
    gate.open()
    assert called(letters.replay()) == ["held"]


def test_a_replay_that_was_frozen_and_taken_over_ends(pipeline, kafka):
    it = pipeline(kafka, retry=fixed(200, retries="unlimited"), breaker=False)
    letters, _ = dead_lettered(it, scripted("a", "version bad permanent; version good fail"))
    frozen = letters.spawn("replay")
    frozen.wait_for_calls(1)
    frozen.process.send_signal(signal.SIGSTOP)
    it.settings["handler"] = probe(version="better")
    assert outcome(letters.replay()) == (1, 0, 0)
    frozen.process.send_signal(signal.SIGCONT)
    assert (frozen.wait(), outcome(frozen)) == (1, (0, 0, 1))
    assert "another run took over" in frozen.log or "no answer within" in frozen.log


def test_an_open_breaker_ends_a_replay_with_the_reason(pipeline, broker):
    it = pipeline(broker, breaker={"after": 3}, retry=fixed(60_000, retries=1))
    letters, _ = dead_lettered(it, *map(Message, "abcde"))
    it.settings["handler"] = probe(handler="fail http-503 the bank is away")
    replay = letters.spawn("replay")
    assert (replay.wait(), outcome(replay)) == (1, (0, 0, 5))
    assert "the breaker opened, and the last failure was http-503: the bank is away" in replay.log
    assert letters.keys() == sorted(keys(it.dead_letters())) == list("abcde")


def test_a_replay_keeps_to_its_rate_and_to_the_end_that_it_saw(pipeline, kafka):
    it = pipeline(kafka)
    letters, _ = dead_lettered(it, *map(Message, "abcde"))
    replay = letters.spawn("replay", "--rate", "2/s")
    replay.wait_for_calls(1)
    kafka.produce(it.dead_letter_topic, [old for old in it.dead_letters() if old.key == b"a"])
    calls = replay.finish().calls()
    assert Counter(called(replay)) == Counter("abcde")
    # The first call may begin late.
    assert calls[-1].time - calls[0].time >= 1000
    assert letters.keys() == ["a"]


def test_an_edited_file_mends_a_payload(pipeline, broker, tmp_path):
    it = pipeline(broker, output=True)
    broken = Message("a", '{"cents": "12"}', {"shop": "berlin"})
    letters, first = dead_lettered(it, broken, Message("b"), Message("c"))
    saved = {letter["key"]: letter for letter in letters.show()}
    file = tmp_path / "letters.jsonl"

    def write(*lines):
        file.write_text("".join(json.dumps(line) + "\r\n" for line in lines))
        return "--file", file

    for bad, error in [
        ({"value": "{}"}, "line 2: it has no `letter`"),
        (saved["a"], "line 2: line 1 is the same letter"),
        (saved["b"] | {"id": "another"}, "line 2: letter"),
        ({"letter": "gone/0@1"}, "no letter `gone/0@1`"),
    ]:
        assert error in letters.refusal("replay", *write(saved["a"], bad), "--dry-run")

    mended = write(saved["a"] | {"value": {"cents": 12}}, {"letter": saved["b"]["letter"]})
    assert outcome(letters.replay(*mended)) == (2, 0, 0)
    a, b = sorted(it.outputs(), key=lambda copy: copy.key)
    assert (a.value, a.header("shop"), b.value) == (b'{"cents":12}', b"berlin", b"{}")
    assert a.header("probe-id").decode() == first.calls("a")[0].id
    assert outcome(letters.replay(*mended)) == (0, 0, 0)
    assert letters.resolve(*write(saved["c"])) == 1


def test_old_marks_do_not_close_the_letters_of_a_topic_that_was_made_again(pipeline, kafka):
    it = pipeline(kafka)
    letters, _ = dead_lettered(it, Message("a"))
    letters.replay()
    kafka.delete(it.dead_letter_topic)
    dead_lettered(it, Message("b"))
    assert called(letters.replay()) == ["b"]
    config = kafka.config(letters.progress_topic())
    assert (config["retention.ms"], config["retention.bytes"]) == ("-1", "-1")


def test_a_progress_topic_that_would_forget_is_refused(pipeline, kafka):
    letters = Letters(pipeline(kafka))
    kafka.create(letters.it.dead_letter_topic)
    kafka.create(letters.progress_topic())
    assert "`retention.ms` to -1" in letters.refusal("replay")


def test_each_source_has_its_letters_replayed(pipeline, broker):
    it, second = pipeline(broker), broker.create()
    it.settings["topics"].append(second)
    broker.produce(second, [Message("b")])
    letters, first = dead_lettered(it, Message("a"))
    assert {call.id for call in letters.replay().calls()} == {call.id for call in first.calls()}
    assert {"open": 0, "replayed": 2}.items() <= letters.list().items()


def test_a_replay_in_the_host_does_not_run_a_plugin_that_was_rolled_back(reprise, kafka):
    it = Live(reprise, kafka)
    admin = Operated(it)
    it.produce(Message("a"), scripted("letter", "permanent"))
    admin.wait_for(handled=1, recovered=1)
    it.deploy(probe_build("2"))
    admin.command("reload")
    it.produce(scripted("b", "version 2 trap"))
    admin.host.wait_for_log("rolled back")
    admin.request("/api/pipelines/main/letters/replay", "POST", {"filter": {}}).json()
    assert [call.version for call in admin.host.wait_for_calls(2, "letter")] == ["1", "1"]


def test_another_groups_letter_on_a_topic_with_the_default_name_is_left(pipeline, pulsar):
    it = pipeline(pulsar)
    letters, _ = dead_lettered(it, Message("ours"))
    recover = [{"plugin": "dead-letter", "topic": it.dead_letter_topic}]
    others, _ = dead_lettered(pipeline(pulsar, recover=recover), Message("theirs"))
    assert called(letters.replay()) == ["ours"]
    assert others.keys() == ["theirs"]


def test_a_letter_stays_open_if_an_optional_step_cannot_write_its_successor(pipeline, kafka):
    it = pipeline(kafka, recover=[{"plugin": "dead-letter", "optional": True}, {"plugin": "log"}])
    kafka.create(it.dead_letter_topic, config={"max.message.bytes": "2000"})
    letters, _ = dead_lettered(it, scripted("a", "permanent broken"))
    [letter] = letters.show()
    file = it.reprise.directory / "letters.jsonl"
    file.write_text(json.dumps(letter | {"value": random.Random(1).randbytes(4000).hex()}))
    replay = letters.spawn("replay", "--file", file)
    assert (replay.wait(), outcome(replay)) == (1, (0, 0, 1))
    assert "a letter is stuck after 5 tries of `dead-letter`" in replay.log
    assert letters.show() == [letter]


def test_a_second_dead_letter_step_does_not_double_a_replay(pipeline, kafka):
    archive = {"plugin": "dead-letter", "topic": kafka.create(), "optional": True}
    it = pipeline(kafka, recover=[archive, {"plugin": "dead-letter"}])
    letters, _ = dead_lettered(it, scripted("a", "permanent broken"))
    assert letters.list()["topics"] == [it.dead_letter_topic]
    assert called(letters.replay()) == letters.keys() == ["a"]


def test_a_recover_step_that_keeps_failing_ends_a_replay_with_the_reason(pipeline, kafka):
    it = pipeline(kafka)
    letters, _ = dead_lettered(it, scripted("a", "permanent broken"))
    it.settings["recover"] = [probe(recover="fail pager it is down"), {"plugin": "dead-letter"}]
    replay = letters.spawn("replay")
    assert (replay.wait(), outcome(replay)) == (1, (0, 0, 1))
    assert "pager: it is down" in replay.json_lines()[0]["ended_early"]
    assert letters.resolve("--all") == 1
