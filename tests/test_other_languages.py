"""Plugins with no SDK: WASI commands, generated bindings, and core modules that do not fit."""

import base64
import re
import subprocess

import pytest
from harness import ROOT, Message, fixed, guest
from harness.projects import page_code, turn

SOURCES = ROOT / "tests/plugins/commands"
CLANG = ["clang", "--target=wasm32-wasi", "-O2"]
COMPILERS = {".c": CLANG, ".rs": ["rustc", "--edition=2024", "--target=wasm32-wasip2", "-O"]}
NOT_TEXT = bytes(range(256))


def command(name):
    source = SOURCES / name
    with turn(name.replace(".", "-")) as path:
        built = path.with_suffix(".wasm")
        if not built.exists():
            subprocess.run([*COMPILERS[source.suffix], source, "-o", built], check=True, cwd=ROOT)
    return built


@pytest.fixture(params=["scripted.c", "scripted.rs"], ids=["module", "component"])
def scripted(request):
    return command(request.param)


@pytest.fixture
def commanding(pipeline, kafka):
    def make(file, **settings):
        handler = {"plugin": file} | settings
        return pipeline(kafka, handler=handler, output=True, retry=fixed(1, retries=1))

    return make


def do(action, value=b"", key=None, **headers):
    return Message(key or action, value, {"do": action} | headers)


def outputs(it):
    return {output.key.decode(): output.value for output in it.outputs()}


def letters(it):
    """The kind, reason and attempts of each dead letter, by key."""
    names = it.broker.KIND_HEADER, it.broker.REASON_HEADER, "reprise-attempts"
    return {
        letter.key.decode(): tuple(letter.header(name).decode() for name in names)
        for letter in it.dead_letters()
    }


def test_the_pages_command_shouts(commanding):
    assert page_code("other", "c") == [(SOURCES / "shout.c").read_text()]
    it = commanding(command("shout.c"), suffix="!")
    it.produce(Message("a", "hello"), Message("b", None))
    it.run()
    assert outputs(it) == {"a": b"HELLO!"}
    assert letters(it) == {"b": ("exit-65", "there is nothing to shout", "1")}


def test_the_pages_generated_bindings_shout(commanding):
    assert page_code("other", "rust") == [(ROOT / "tests/plugins/bindings/src/lib.rs").read_text()]
    it = commanding(guest("bindings"))
    it.produce(Message("a", "hello"), Message("b", None))
    it.run()
    assert outputs(it) == {"a": b"HELLO"}
    assert letters(it) == {"b": ("null", "there is nothing to shout", "1")}


def test_stdin_is_the_value_and_stdout_the_output_unless_it_is_empty(commanding, scripted):
    it = commanding(scripted)
    value = NOT_TEXT * 3000
    it.produce(do("cat", value), do("cat", b"", "empty"), do("cat", None, "null"))
    assert it.run().summary()["handled"] == 3
    assert outputs(it) == {"cat": value}


def test_each_message_gets_a_fresh_run(commanding, scripted):
    it = commanding(scripted)
    it.produce(*[do("count")] * 50)
    it.run()
    assert [output.value for output in it.outputs()] == [b"1"] * 50


def test_the_environment_holds_the_message_and_the_settings(commanding, scripted):
    sandbox = {"env": {"REGION": "eu"}}
    it = commanding(scripted, sandbox=sandbox, **{"api-key": "é", "limits": {"a": [1, True]}})
    headers = [("trace.id", b"\xff"), ("trace.id", "last"), ("gone", "x"), ("gone", None)]
    it.produce(Message(b"a\0b", None, [("do", "env"), *headers, ("raw", NOT_TEXT)]))
    it.run()
    [sent], [output] = it.broker.read(it.topic), it.outputs()
    assert dict(line.split("=", 1) for line in output.value.decode().splitlines()) == {
        "REGION": "eu",
        "REPRISE_ID": f"{it.group}:{it.topic}:0:0:{sent.timestamp}",
        "REPRISE_GROUP": it.group,
        "REPRISE_TOPIC": it.topic,
        "REPRISE_PARTITION": "0",
        "REPRISE_OFFSET": "0",
        "REPRISE_TIMESTAMP": str(sent.timestamp),
        "REPRISE_ATTEMPT": "1",
        "REPRISE_NULL_VALUE": "1",
        "REPRISE_BASE64_KEY": "YQBi",
        "REPRISE_HEADER_DO": "env",
        "REPRISE_HEADER_TRACE_ID": "last",
        "REPRISE_BASE64_HEADER_RAW": base64.b64encode(NOT_TEXT).decode(),
        "REPRISE_SETTING_API_KEY": "é",
        "REPRISE_SETTING_LIMITS": '{"a":[1,true]}',
    }


def test_an_environment_is_passed_up_to_its_limits_and_refused_beyond(commanding, scripted):
    it = commanding(scripted)
    many = {f"h{n}": "x" for n in range(1000)}
    fits = dict(list(many.items())[:990]) | {"long": "x" * 32_700}
    it.produce(
        do("env", **fits), do("env", key="many", **many), do("env", key="long", h="x" * 33_000)
    )
    it.run()
    assert outputs(it)["env"].count(b"REPRISE_HEADER_") == len(fits) + 1
    found = {key: (kind, attempts) for key, (kind, _, attempts) in letters(it).items()}
    assert found == {"many": ("environment", "1"), "long": ("environment", "1")}


def test_a_modules_exit_status_says_whether_to_retry(commanding):
    it = commanding(command("scripted.c"))
    it.produce(
        do("exit", key="ok", status="0", say="just so you know\n"),
        do("exit", key="again", status="75", say="busy\ntry later\n"),
        do("exit", key="never", status="65", say=""),
    )
    host = it.run()
    assert outputs(it) == {"ok": b"lost\n"} and "just so you know" in host.log
    assert letters(it) == {
        "again": ("exit-75", "busy try later", "2"),
        "never": ("exit-65", "the command exited with status 65", "1"),
    }


def test_a_last_line_on_stderr_makes_a_failure_permanent(commanding, scripted):
    it = commanding(scripted)
    it.produce(
        do("exit", key="again", status="1", say="permanent: no\nor rather, busy\n"),
        do("exit", key="never", status="1", say="permanent: no funds"),
    )
    it.run()
    assert outputs(it) == {}
    assert letters(it) == {
        "again": ("exit-1", "permanent: no or rather, busy", "2"),
        "never": ("exit-1", "permanent: no funds", "1"),
    }


def test_a_command_is_held_to_the_sandboxs_limits(commanding, scripted):
    it = commanding(scripted, sandbox={"timeout": "2s", "memory": "8MiB"})
    it.produce(do("spin"), do("hog"), do("crash"), do("flood"), do("count"))
    it.run()
    kinds = {key: kind for key, (kind, _, _) in letters(it).items()}
    assert kinds == {"spin": "timeout", "hog": "memory", "crash": "trap", "flood": "output"}
    assert outputs(it) == {"count": b"1"}


def test_a_command_that_crashes_on_a_full_stdout_is_not_retried(commanding, scripted):
    it = commanding(scripted, sandbox={"memory": "8MiB"})
    it.produce(do("burst"))
    it.run()
    assert letters(it) == {"burst": ("output", "it wrote more than 8.0 MiB", "1")}


def test_growth_past_a_modules_own_maximum_is_refused_and_not_counted(commanding, tmp_path):
    file = tmp_path / "module.wasm"
    source = """int main(void) {
      for (int n = 0; n < 10; n++) if (__builtin_wasm_memory_grow(0, 64) != -1ul) return 1;
    }"""
    compiler = [*CLANG, f"-Wl,--max-memory={2**21}", "-x", "c", "-", "-o", file]
    subprocess.run(compiler, input=source, text=True, check=True)
    it = commanding(file, sandbox={"memory": "8MiB"})
    it.produce(Message("a"))
    assert it.run().summary()["handled"] == 1


def test_a_command_that_cannot_start_does_not_trap(commanding, tmp_path):
    granted = tmp_path / "granted"
    granted.mkdir()
    it = commanding(command("shout.c"), sandbox={"files": [granted]})
    it.start()
    granted.rmdir()
    it.produce(Message("a", "hello"))
    it.wait_for_dead_letters(1)
    kind, reason, _ = letters(it)["a"]
    assert kind == "start" and str(granted) in reason


def test_a_command_is_refused_as_any_other_hook(pipeline, kafka):
    it = pipeline(kafka, filters=[{"plugin": command("shout.c")}])
    assert "a WASI command can only be a handler" in it.refusal()


HOOK = '__attribute__((export_name("reprise:plugin/packed-handler@%s#handle"))) void hook(void) {}'


@pytest.mark.parametrize(
    ("source", "model", "reason"),
    [
        ("void nothing(void) {}", "reactor", "neither a hook nor a WASI command"),
        (HOOK % "0.1.0" + "int main(void) {}", "command", "built as a command"),
        (HOOK % "9.0.0", "reactor", "packed-handler@9.0.0, which this version of Reprise"),
        (HOOK % "0.1.0", "reactor", "does not fit the plugin contract.*handle"),
    ],
    ids=["no-hook", "not-a-reactor", "another-version", "wrong-signature"],
)
def test_a_core_module_that_does_not_fit_is_refused(commanding, tmp_path, source, model, reason):
    file = tmp_path / "module.wasm"
    compiler = [*CLANG, f"-mexec-model={model}", "-x", "c", "-", "-o", file]
    subprocess.run(compiler, input=source, text=True, check=True)
    assert re.search(reason, commanding(file).refusal())


def test_half_a_core_module_is_refused(commanding, tmp_path):
    file = tmp_path / "half.wasm"
    file.write_bytes(command("shout.c").read_bytes()[:3000])
    assert "it is not whole WebAssembly" in commanding(file).refusal()
