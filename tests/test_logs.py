"""What the log looks like, and what it leaves out of a storm."""

import json
import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest
from harness import fixed, probe, scripted

JSON = "--log-format", "json"


def lines(host, message=None):
    """Every whole line must be JSON."""
    parsed = [json.loads(line) for line in host.log.split("\n")[:-1]]
    return [line for line in parsed if message in (None, line["message"])]


def failing(pipeline, kafka):
    """Its messages fail once, and are then settled without a word from the plugins."""
    quiet = probe(quiet=True)
    return pipeline(kafka, handler=quiet, retry=fixed(1, 0), recover=[quiet], breaker=False)


def test_a_line_names_the_pipeline_the_message_and_the_reason(pipeline, kafka):
    it = failing(pipeline, kafka)
    it.produce(scripted("a", 'fail busy the "till" is \x1b[31mshut\x9b'))
    [line] = re.findall(r".*gave up.*", it.run().log)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", line.split()[0])
    assert line.partition(" ")[2] == (
        f"WARN  main: gave up origin={it.topic}/0@0 attempts=1 kind=busy "
        r'reason="the \"till\" is \u{1b}[31mshut\u{9b}"'
    )


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_is_refused(pipeline, kafka, no_color, coloured):
    command = [os.environ["REPRISE"], "run", "--until-idle", *pipeline(kafka).write()]
    screen, terminal = pty.openpty()
    environment = os.environ | {"NO_COLOR": no_color}
    shown = b""
    with subprocess.Popen(command, env=environment, stderr=terminal), suppress(OSError):
        os.close(terminal)
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    assert b"ready" in shown and (b"\x1b[" in shown) == coloured


def test_json_lines_include_what_a_plugin_prints(pipeline, kafka, reprise):
    it = pipeline(kafka, retry=fixed(1, 1))
    it.produce(scripted("a", 'log "red"\x1b[31m; print out; eprint err; first 1 fail busy shut'))
    host = reprise.run(*it.write(), *JSON)
    for text, level in ('"red"\x1b[31m', "INFO"), ("out", "INFO"), ("err", "WARN"):
        tags = {"level": level, "pipeline": "main", "plugin": "probe.wasm"}
        assert lines(host, text)[0].items() >= tags.items()
    [retry] = lines(host, "will retry")
    assert retry.items() >= {("origin", f"{it.topic}/0@0"), ("attempt", 1), ("reason", "shut")}
    assert all("timestamp" in line for line in lines(host))


def test_json_lines_include_the_kafka_clients_warnings(pipeline, kafka, reprise):
    it = pipeline(kafka)
    it.brokers["main"]["properties"]["sasl.mechanism"] = "PLAIN"
    host = reprise.run(*it.write(), *JSON)
    assert any(re.match("kafka: .*sasl.mechanism", line["message"]) for line in lines(host))


def test_json_lines_include_the_error_that_ends_a_command(reprise):
    reprise.configure("[pipelines.main]\ntopcs = []")
    host = reprise.spawn("run", *JSON)
    assert host.wait() == 1
    [line] = lines(host)
    assert line["level"] == "ERROR" and "pipelines.toml" in line["message"]


@pytest.mark.parametrize("reason", ["the bank is away", "order {n} timed out"])
def test_a_storm_is_counted_exactly_and_hides_no_other_failure(pipeline, kafka, reprise, reason):
    it = failing(pipeline, kafka)
    storm = [scripted(f"k{n}", f"fail down {reason.format(n=n)}") for n in range(2000)]
    others = scripted("x", "fail down the key was revoked"), scripted("y", "fail odd never seen")
    it.produce(*storm[:1000], *others, *storm[1000:])
    host = reprise.start(*it.write(), *JSON)
    it.wait_for_lag()

    def accounted_for():
        ended = lines(host, "stopped repeating")
        return len(lines(host, "gave up")) + sum(line["total"] for line in ended)

    host.wait_for(lambda: accounted_for() == 2002, "the storm's end, with nothing more to log")
    reasons = [line["reason"] for line in lines(host, "gave up")]
    assert len(reasons) < 200 and {"the key was revoked", "never seen"} < set(reasons)
    summaries = [line for line in lines(host) if "left_out" in line]
    assert sum(line["left_out"] for line in summaries) == 2002 - len(reasons)
    assert {(it["pipeline"], it["line"], it["kind"]) for it in summaries} == {
        ("main", "gave up", "down")
    }


def test_a_plugins_flood_is_counted_by_the_time_the_host_exits(pipeline, kafka, reprise):
    it = pipeline(kafka, handler=probe(quiet=True, sandbox={"timeout": "1m"}))
    it.produce(scripted("a", "flood 20000; log something else"))
    host = reprise.run(*it.write(), *JSON)
    logged = sum("x" * 100 in line["message"] for line in lines(host))
    left_out = sum(line.get("left_out", 0) for line in lines(host))
    assert left_out > 0 and logged + left_out == 20_000
    assert lines(host, "something else")


def test_a_json_line_cannot_steer_the_terminal(pipeline, kafka):
    it, reason = failing(pipeline, kafka), "é\x9b2J\u202egnp.exe"
    it.produce(scripted("a", f"fail busy {reason}"))
    host = it.reprise.run(*it.write(), *JSON)
    assert [line["reason"] for line in lines(host, "gave up")] == [reason]
    assert not re.search("[\x9b\u202e]", host.log)
