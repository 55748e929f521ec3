"""A message's W3C trace context goes on to whatever the message causes."""

from harness import Message, Reply, fixed, probe, scripted

STATE = "shop=a1,bank=b2"


def parent(n):
    return f"00-{n:032x}-00f067aa0ba902b7-01"


def traced(n):
    return {"traceparent": parent(n), "tracestate": STATE}


def context(message):
    """With any duplicates."""
    return sorted((name, value.decode()) for name, value in message.headers if "trace" in name)


def sent(request):
    return {name: value for name, value in request.headers.items() if "trace" in name}


def test_it_reaches_outputs_retries_dead_letters_and_calls(pipeline, broker, web):
    """The `http` built-in knows nothing of tracing, and gives its outputs no headers."""

    def respond(request):
        succeeds = request.body == b"pays" and request.headers["reprise-attempt"] == "2"
        return Reply(200 if succeeds or request.path == "/alert" else 503, b"receipt")

    web.respond = respond
    it = pipeline(
        broker,
        output=True,
        handler={"plugin": "http", "url": f"{web.url}/pay"},
        retry_mode="topic",
        retry=fixed(10, 1),
        recover=[{"plugin": "dead-letter"}, {"plugin": "http", "url": f"{web.url}/alert"}],
    )
    it.produce(Message("a", "pays", traced(1)), Message("b", "fails", traced(2)))
    host = it.run()
    assert [context(it) for it in it.outputs()] == [list(traced(1).items())]
    assert [context(it) for it in it.dead_letters()] == [list(traced(2).items())]
    for key, n in ("a", 1), ("b", 2):
        calls = [it for it in web.requests if it.headers.get("reprise-key") == key]
        assert [sent(it) for it in calls if it.path == "/pay"] == [traced(n)] * 2
        assert f"trace_id={n:032x}" in host.log
    assert [sent(it) for it in web.requests if it.path == "/alert"] == [traced(2)]


def test_only_a_messages_own_well_formed_context_goes_on(pipeline, kafka, web):
    web.respond = lambda request: Reply(200, b"receipt")
    handler = {"plugin": "http", "url": web.url}
    it = pipeline(kafka, output=True, handler=handler, concurrency=1)
    only_parent = {"traceparent": parent(1)}
    cases = [
        (traced(1), traced(1)),
        ({}, {}),
        ({"tracestate": STATE}, {}),
        (traced(1) | {"traceparent": "junk"}, {}),
        (traced(1) | {"traceparent": parent(1) + "-\r\nx: y"}, {}),
        (traced(1) | {"tracestate": b"a=\xff\n"}, only_parent),
        (traced(1) | {"tracestate": "a=" + "b" * 2000}, only_parent),
    ]
    it.produce(*(Message("a", headers=given) for given, _ in cases))
    it.run()
    assert [sent(it) for it in web.requests] == [expected for _, expected in cases]
    assert [dict(context(it)) for it in it.outputs()] == [expected for _, expected in cases]


def test_a_plugins_own_context_stands(pipeline, kafka, web):
    """The probe copies a message's headers to its output."""
    own = {"plugin": "http", "url": web.url, "headers": {"Traceparent": parent(9)}}
    it = pipeline(kafka, output=True, handler=probe(), recover=[own])
    it.produce(scripted("a", headers=traced(1)), scripted("b", "permanent", headers=traced(2)))
    it.run()
    assert [context(it) for it in it.outputs()] == [list(traced(1).items())]
    assert [sent(it) for it in web.requests] == [{"traceparent": parent(9)}]


def test_an_output_goes_without_it_rather_than_be_too_large(pipeline, kafka, web):
    web.respond = lambda request: Reply(200, b"x" * int(request.body))
    output = kafka.create(config={"max.message.bytes": "5000"})
    it = pipeline(kafka, output=output, handler={"plugin": "http", "url": web.url})
    long = traced(1) | {"tracestate": "a=" + "b" * 1000}
    it.produce(Message("a", "3000", long), Message("a", "4200", long))
    it.run()
    assert [dict(context(it)) for it in it.outputs()] == [long, {}]
