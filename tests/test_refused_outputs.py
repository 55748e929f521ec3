"""Records that a broker refuses for good, although the host found nothing wrong with them."""

import random

import pytest
from harness import Message, attempts, fixed, keys, probe, scripted, wait_for
from harness.pulsar import NAMESPACE
from pulsar import CompressionType

LIMIT = 20_000


def tighten(broker, topic):
    if broker.kind == "kafka":
        return broker.configure(topic, {"max.message.bytes": str(LIMIT)})
    path = f"{NAMESPACE}/{topic}/maxMessageSize"
    broker.admin("POST", path, LIMIT)
    wait_for(lambda: broker.admin("GET", path) == LIMIT, "the new policy")


def numbers(messages):
    """Those of each key, in the order in which they were stored."""
    return [int(it.header("n")) for it in sorted(messages, key=lambda it: it.key)]


def test_an_output_over_a_tightened_limit_fails_its_message_and_the_rest_keep_order(
    pipeline, broker
):
    it = pipeline(broker, output=True)
    host = it.start()
    it.produce(Message("k0", headers={"n": "-3"}))
    it.wait_for_outputs(1)
    tighten(broker, it.output)
    large = [100, 101, 103, 252]
    it.produce(
        *(
            scripted(f"k{n % 3}", f"huge {2 * LIMIT if n in large else 900}", headers={"n": str(n)})
            for n in range(300)
        )
    )
    it.wait_for_lag(0)
    in_order = sorted(range(-3, 300), key=lambda n: n % 3)
    assert numbers(it.outputs()) == [n for n in in_order if n not in [-2, -1, *large]]
    letters = it.dead_letters()
    assert numbers(letters) == [n for n in in_order if n in large]
    assert {(it.header(broker.KIND_HEADER), it.header("reprise-attempts")) for it in letters} == {
        (b"output", b"1")
    }
    assert attempts(host.calls()) == [1] * 301


def test_an_output_over_a_limit_that_kafka_does_not_state_fails_its_message(pipeline, kafka):
    config = {"max.message.bytes": "5000000", "segment.bytes": str(1 << 20)}
    it = pipeline(kafka, output=kafka.create(config=config))
    it.produce(Message("a", "before"), scripted("a", "huge 2000000"), Message("a", "after"))
    it.run()
    assert [output.value for output in it.outputs()] == [b"before", b"after"]
    assert [letter.header(kafka.KIND_HEADER) for letter in it.dead_letters()] == [b"output"]


def test_batches_over_a_limit_that_kafka_does_not_state_are_made_smaller(pipeline, kafka):
    config = {"max.message.bytes": "5000000", "segment.bytes": str(1 << 20)}
    it = pipeline(kafka, output=kafka.create(config=config))
    it.brokers["main"]["properties"] |= {"batch.size": 3_000_000, "linger.ms": 500}
    it.produce(*(scripted("a", "huge 100000", headers={"n": str(n)}) for n in range(25)))
    it.run()
    assert numbers(it.outputs()) == list(range(25))


def test_a_keyless_output_to_a_topic_that_became_compacted_fails_its_message(pipeline, kafka):
    it = pipeline(kafka, output=True)
    host = it.start()
    it.produce(Message("before"))
    it.wait_for_outputs(1)
    kafka.configure(it.output, {"cleanup.policy": "compact"})
    it.produce(Message(None), Message("after"))
    it.wait_for_lag(0)
    assert (keys(it.outputs()), keys(it.dead_letters())) == (["before", "after"], [None])
    assert len(host.calls()) == 3


def test_a_copy_over_a_tightened_limit_waits_in_memory(pipeline, broker):
    settings = {"retry_mode": "topic", "retry_topic": broker.create(), "retry": fixed(500, 2)}
    it = pipeline(broker, output=True, **settings)
    host = it.start()
    it.produce(scripted("small", "first 1 fail"))
    it.wait_for_outputs(1)
    tighten(broker, settings["retry_topic"])
    it.produce(scripted("large", "first 2 fail", value=b"x" * 2 * LIMIT))
    it.wait_for_outputs(2)
    it.wait_for_lag(0)
    assert attempts(host.calls("large")) == [1, 2, 3]
    assert (keys(broker.read(settings["retry_topic"])), it.dead_letters()) == (["small"], [])


def test_a_letter_over_pulsars_topic_limit_sheds_its_diagnostics(pipeline, pulsar):
    it = pipeline(pulsar)
    it.start()
    tighten(pulsar, it.dead_letter_topic)
    it.produce(scripted("a", "long-reason 4000", value=b"x" * (LIMIT - 1500)))
    [letter] = it.wait_for_dead_letters(1)
    assert not letter.header(pulsar.REASON_HEADER)


def test_an_output_that_base64_makes_too_large_for_pulsar_fails_its_message(
    pipeline, kafka, pulsar
):
    source = kafka.create(config={"max.message.bytes": "6000000"})
    output = pulsar.create()
    it = pipeline(kafka, topic=source, handler={"plugin": "forward"})
    it.settings["output"], it.brokers["target"] = (
        {"broker": "target", "topic": output},
        pulsar.table(),
    )
    noise = random.Random(1).randbytes(4_500_000)
    it.produce(Message(noise), Message("header", headers={"noise": noise}), Message("small"))
    it.run()
    assert sorted(keys(pulsar.read(output))) == ["header", "small"]
    assert [letter.key == noise for letter in it.dead_letters()] == [True]


@pytest.mark.parametrize("mode", ["memory", "topic"])
def test_poison_that_fitted_pulsar_only_compressed_is_dead_lettered(pipeline, pulsar, mode):
    it = pipeline(pulsar, retry_mode=mode, handler=probe(handler="fail"), retry=fixed(10, 1))
    value = b"poison " * 1_000_000
    it.produce(Message("a", value, {"trace": "t1"}), compression_type=CompressionType.LZ4)
    assert attempts(it.run().calls()) == [1, 2]
    [letter] = it.dead_letters()
    assert (letter.key, letter.value == value, letter.header("trace")) == (b"a", True, b"t1")
