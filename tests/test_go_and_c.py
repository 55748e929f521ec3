"""What the conformance suite leaves out of the Go and C SDKs: builds, refusals and their pages."""

import re
import shutil
import subprocess

import pytest
from harness import ROOT, Message, Reply
from harness.projects import BUILD_PATIENCE, build_project, new_project, page_code


@pytest.mark.parametrize(
    ("language", "remedy"),
    [("go", "*main.Regional lacks the method Handle"), ("c", "reprise_handle")],
)
def test_a_module_that_lacks_its_hook_is_refused(
    reprise, pipeline, kafka, tmp_path, language, remedy
):
    file = build_project(new_project(tmp_path / "p", language, "filter"))
    host = reprise.spawn("check", *pipeline(kafka, handler={"plugin": file}).write())
    assert host.wait(BUILD_PATIENCE) == 1
    assert "it has no handler hook" in host.log and remedy in host.log


@pytest.mark.parametrize(("language", "tool"), [("go", "go"), ("c", "clang")])
def test_a_build_names_the_compiler_that_is_missing(tmp_path, language, tool):
    project = new_project(tmp_path / "p", language)
    (tmp_path / "dirname").symlink_to(shutil.which("dirname"))
    done = subprocess.run(project / "build", env={"PATH": tmp_path}, capture_output=True, text=True)
    assert done.returncode == 1 and re.search(f"build: {tool} .*missing", done.stderr)


@pytest.mark.parametrize("language", ["go", "c"])
def test_a_languages_page_shows_its_starter(tmp_path, language):
    project = new_project(tmp_path / "p", language)
    assert page_code(language, language)[0] == (project / f"plugin.{language}").read_text()


def test_the_go_pages_call_keeps_its_kind_when_it_is_wrapped(pipeline, kafka, web, tmp_path):
    project = new_project(tmp_path / "p", "go")
    (project / "plugin.go").write_text(page_code("go", "go")[1])
    handler = {"plugin": build_project(project), "url": web.url, "sandbox": {"http": [web.url]}}
    it = pipeline(kafka, handler=handler, output=True)
    web.respond = lambda request: Reply(int(request.body), b"receipt")
    it.produce(Message("paid", "200"), Message("refused", "402"))
    host = it.reprise.spawn("run", "--until-idle", *it.write()).finish(BUILD_PATIENCE)
    assert [output.value for output in it.outputs()] == [b"receipt"]
    [letter] = it.dead_letters()
    assert letter.header(kafka.KIND_HEADER) == b"http-402"
    assert letter.header(kafka.REASON_HEADER).decode() == f"charging: {web.url} answered 402"
    assert re.search("INFO.*charged bytes=7", host.log)


def test_a_modules_request_has_a_limit_on_its_headers(pipeline, kafka, tmp_path):
    project = new_project(tmp_path / "p", "c")
    shutil.copy(ROOT / "tests/plugins/headers.c", project / "plugin.c")
    it = pipeline(kafka, handler={"plugin": build_project(project)}, output=True)
    # Nothing is granted, so a request that is fit to send is denied. The last fills a `HeaderMap`.
    kinds = {"4096": b"http-denied", "4097": b"http-request", "24576": b"http-request"}
    it.produce(*(Message(count) for count in kinds))
    it.run()
    assert {output.key.decode(): output.value for output in it.outputs()} == kinds
