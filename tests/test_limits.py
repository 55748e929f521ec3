"""Each limit of docs/limits.md, kept and broken, under a cap on memory and processor time."""

import os
import resource

import pytest
from harness import Message, fixed, guest, keys, probe, scripted, wait_for
from pulsar import CompressionType

MIB = 2**20
CPU_SECONDS = 20
BROKER = "[brokers.main]\nkind = 'embedded'\n"
PIPELINE = f"{BROKER}[pipelines.main]\ntopics = ['a']\ngroup = 'g'\n"
HANDLER = f"{PIPELINE}[pipelines.main.handler]\nplugin = '${{REPRISE_GUESTS}}/bindings.wasm'\n"


def capped(host, status, mib=256):
    """Waits for that exit status, and gives the log. A host that passes a cap fails the test."""

    def has_ended():
        try:
            assert host.peak_memory_mib() <= mib
            assert host.cpu_seconds() <= CPU_SECONDS
        except (FileNotFoundError, ProcessLookupError):
            pass  # It has just ended.
        return host.process.poll() is not None

    wait_for(has_ended, "the end")
    assert host.wait() == status, host.log_tail()
    return host.log


def running(it):
    return it.reprise.spawn("run", "--json", "--until-idle", *it.write())


def failures(it):
    return {letter.key: letter.header(it.broker.KIND_HEADER) for letter in it.dead_letters()}


@pytest.fixture
def check(reprise):
    def run(text, status, **caps):
        reprise.configure(text)
        return capped(reprise.spawn("check"), status, **caps)

    return run


def test_the_size_of_pipelines_toml(check, reprise):
    check(f"{HANDLER}#".ljust(MIB), 0)
    assert "limit of 1 MiB" in check(f"{HANDLER}#".ljust(MIB + 1), 1)
    assert "limit of 1 MiB" in capped(reprise.spawn("check", "-c", "/dev/zero"), 1)


def test_the_size_of_an_interpolated_file(check, tmp_path):
    (tmp_path / "large").write_text("x" * MIB)
    check(HANDLER + "sandbox.env.A = '${file:large}'", 0)
    assert "limit of 1 MiB" in check(HANDLER + "sandbox.env.A = '${file:/dev/zero}'", 1)


@pytest.fixture
def rehearse(reprise):
    """Takes the lines of one message in test.toml."""

    def run(lines, status, size=0):
        reprise.configure(HANDLER.replace("group", "output = 'b'\ngroup"))
        text = f"[[cases]]\nname = 'a'\n[[cases.messages]]\n{lines}\n".ljust(size)
        return capped(reprise.spawn("test", reprise.configure(text, "test.toml")), status)

    return run


def test_the_size_of_test_toml(rehearse):
    rehearse("value = 'a'", 0, size=MIB)
    assert "limit of 1 MiB" in rehearse("value = 'a'", 1, size=MIB + 1)


NESTINGS = {
    "lists": lambda depth: f"value = {'[' * depth}{']' * depth}",
    "tables": lambda depth: f"value = {'{a=' * depth}1{'}' * depth}",
    "dots": lambda depth: f"value{'.a' * depth} = 1",
}


@pytest.mark.parametrize("nested", NESTINGS.values(), ids=NESTINGS)
def test_the_nesting_of_toml(rehearse, nested):
    rehearse(nested(55), 0)
    for depth in 65, 200_000:
        assert "nested more than 64 deep" in rehearse(nested(depth), 1)


def test_the_nesting_of_toml_counts_dots_and_tables_together(check):
    level = "{" + "a." * 70 + "a ="
    assert "nested more than 64 deep" in check(f"{HANDLER}a = {level * 70} 1 {'}' * 70}", 1)


def test_a_mistake_in_a_very_long_line_is_reported_briefly(check):
    log = check(f"{PIPELINE}handler = {{ a = [{'1,' * 300_000}], plugin = 'foward' }}", 1)
    assert "did you mean `forward`" in log and len(log) < 1000


def test_the_size_of_a_plugins_file(check, tmp_path):
    padded = tmp_path / "padded.wasm"
    # A custom section with an empty name, of 32 MiB.
    padded.write_bytes(guest("bindings").read_bytes() + b"\0\x80\x80\x80\x10" + bytes(32 * MIB))
    text = f"{PIPELINE}handler.plugin = 'padded.wasm'"
    check(text, 0)
    os.truncate(padded, 8192 * MIB)
    assert "larger than 256 MiB" in check(text, 1)


def test_a_host_raises_its_limit_on_open_files(reprise):
    reprise.configure(HANDLER)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard - 1, hard))
    try:
        host = reprise.start()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert resource.prlimit(host.process.pid, resource.RLIMIT_NOFILE) == (hard, hard)


def test_the_length_and_nesting_of_a_json_line(reprise, kafka):
    topic = kafka.create()

    def producing(line):
        return reprise.spawn("produce", topic, "--address", kafka.address, stdin=line)

    deep = "[" * 400_000 + "]" * 400_000
    capped(producing(f'{{"value": {deep}}}'), 0)
    capped(producing('{"value": "a"}'.ljust(64 * MIB)), 0)
    assert "limit of 64 MiB" in capped(producing('{"value": "b"}'.ljust(64 * MIB + 1)), 1)
    assert [message.value for message in kafka.read(topic)] == [deep.encode(), b"a"]


def assert_stops_at_the_second(it, **caps):
    host = running(it)
    log = capped(host, 1, **caps)
    assert it.topic in log and "limit" in log and "64 MiB" in log
    assert ([call.key for call in host.calls()], it.lag()) == (["kept"], 1)


@pytest.mark.parametrize(
    ("codec", "part"), [("gzip", "value"), ("zstd", "value"), ("lz4", "value"), ("lz4", "header")]
)
def test_the_size_of_a_kafka_message_once_unpacked(pipeline, kafka, codec, part):
    it = pipeline(kafka)
    properties = {"compression.type": codec, "message.max.bytes": 200 * MIB}
    for key, size in ("kept", 8 * MIB), ("bomb", 100 * MIB):
        fields = {"value": bytes(size)} if part == "value" else {"headers": {"a": bytes(size)}}
        it.produce(Message(key, **fields), properties=properties)
    # LZ4 is unpacked before it can be measured.
    assert_stops_at_the_second(it, mib=512 if codec == "lz4" else 256)


def test_the_size_of_a_pulsar_entry_once_unpacked(pipeline, pulsar):
    it = pipeline(pulsar)
    messages = Message("kept", bytes(8 * MIB)), Message("bomb", bytes(100 * MIB))
    it.produce(*messages, compression_type=CompressionType.ZSTD)
    assert_stops_at_the_second(it)


def test_headers_have_no_limit_but_the_messages(pipeline, broker):
    it = pipeline(broker, handler={"plugin": "forward"}, output=True)
    sent = [Message("many", headers={f"h{n}": "" for n in range(20_000)})]
    sent.append(Message("large", headers={"a": "x" * 900_000}))
    it.produce(*sent)
    capped(running(it), 0)
    found = {output.key: dict(output.headers) for output in it.outputs()}
    assert found == {message.key: dict(message.headers) for message in sent}


def test_the_size_of_one_messages_outputs(pipeline, kafka):
    it = pipeline(kafka, output=True)
    it.brokers["main"]["properties"]["compression.type"] = "lz4"
    copies = {"kept": 66, "broken": 68, "bomb": 3000}
    for key, count in copies.items():
        it.produce(scripted(key, "publish;" * count + "done", value=bytes(1_000_000)))
    capped(running(it), 0, mib=400)
    assert kafka.ends(it.output) == {0: 66}
    assert failures(it) == {b"broken": b"output", b"bomb": b"output"}
    assert b"more than 64 MiB" in it.dead_letters()[0].header(kafka.REASON_HEADER)


def test_the_size_of_a_result_and_of_a_reason(pipeline, kafka):
    it = pipeline(kafka, order="partition", retry=fixed(1, 0))
    it.produce(scripted("kept", "long-reason 30000000"), scripted("broken", "long-reason 35000000"))
    log = capped(running(it), 0, mib=512)
    assert failures(it) == {b"kept": b"probe", b"broken": b"trap"}
    kept, broken = (letter.header(kafka.REASON_HEADER) for letter in it.dead_letters())
    assert kept.startswith(b"x" * 1000) and len(log) < 100_000
    assert b"64 MiB" in broken


def test_the_results_of_a_batch_of_typed_calls_count_together(pipeline, kafka):
    plugin = {"plugin": guest("malformed")}
    recover = [{"plugin": "log"}]
    # Each instance has its own memory, and slow calls would make many.
    it = pipeline(kafka, filters=[plugin], handler=plugin, recover=recover, concurrency=1)
    # Cheap messages make batches grow. Then each result is 4 MiB.
    it.produce(*[Message(None, None)] * 20_000, *[Message(None, "4194304")] * 120)
    host = running(it)
    capped(host, 0, mib=400)
    assert {"handled": 20_000, "recovered": 120}.items() <= host.summary().items()


@pytest.mark.parametrize(("lines", "cut"), [(900, False), (500_000, True)])
def test_the_rate_of_a_plugins_log(pipeline, kafka, lines, cut):
    it = pipeline(kafka, handler=probe(sandbox={"timeout": "2m"}))
    it.produce(scripted("a", f"flood {lines}; sleep 1100; log after"))
    log = capped(running(it), 0)
    logged = log.count("x" * 100)
    assert 999 <= logged < lines / 2 if cut else logged == lines
    assert ("the plugin logs too fast" in log) == cut


def test_times_and_counts_at_their_extremes_do_not_stop_the_host(pipeline, kafka, mode):
    most, least = 2**63 - 1, -(2**63)
    topic = kafka.create(partitions=5, config={"message.timestamp.after.max.ms": str(most)})
    it = pipeline(kafka, topic=topic, retry_mode=mode, filters=[probe()], retry=probe())
    rung = kafka.create(kafka.retry_topic(it.topic, it.group))
    hostile = [
        scripted("delay", "fail", retry=f"delay {2**64 - 1}"),
        scripted("after", f"retry-after {2**64 - 1}", retry="delay 1"),
        scripted("defer", filter=f"defer {most - 1}", timestamp=1),
        scripted("late", "permanent", timestamp=most),
    ]
    for partition, message in enumerate(hostile):
        message.partition = partition
    it.produce(*hostile)
    for extreme in least, most:
        copy = {"group": it.group, "destination": rung, "topic": it.topic, "clock": "create"}
        copy |= dict.fromkeys(["offset", "timestamp", "due", "first-failure"], extreme)
        copy |= {"partition": -(2**31), "attempts": 2**32 - 1}
        headers = {f"reprise-retry-{name}": str(value) for name, value in copy.items()}
        kafka.produce(rung, [scripted("copy", "fail", headers=headers)])

    host = it.start()
    assert sorted(keys(it.wait_for_dead_letters(2))) == ["copy", "late"]
    host.wait_for_calls(4, hook="retry")
    host.stop()
    it.produce(Message("later", partition=4))
    again = it.start()
    again.wait_for_calls(1, key="later")
    assert [call.key for call in again.stop().calls()] == ["later"]
    assert "panicked" not in host.log + again.log
