"""The release archive, and as much of deploy/ as can be checked without a container engine."""

import json
import os
import re
import subprocess
import tomllib
from pathlib import Path
from urllib.request import Request, urlopen

import kubernetes_validate
import pytest
import yaml
from harness import ROOT, Message, free_port, unique

DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
MANIFESTS = {
    it["kind"]: it for it in yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text())
}
POD = MANIFESTS["Deployment"]["spec"]["template"]["spec"]
PIPELINES = MANIFESTS["ConfigMap"]["data"]["pipelines.toml"]
# Those of libc6 and libgcc-s1, which every Debian has, and of libssl3.
RUNTIME_LIBRARIES = r"ld-linux.*|lib(c|m|gcc_s)\.so\.\d|lib(ssl|crypto)\.so\.3"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_archive_works_away_from_the_checkout(tmp_path):
    archive = Path(run(ROOT / "deploy/package", os.environ["REPRISE"], tmp_path / "dist").strip())
    run("sha256sum", "--check", f"{archive.name}.sha256", cwd=archive.parent)
    prefix = tmp_path / "local"
    prefix.mkdir()
    run("tar", "-xzf", archive, "--strip-components=1", "-C", prefix)

    def shell(script):
        installed = os.environ | {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
        return run("bash", "-ec", script, cwd=tmp_path, env=installed)

    assert shell("command -v reprise") == f"{prefix}/bin/reprise\n"
    assert (prefix / "share/doc/reprise/LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    [first_run] = re.findall(
        r"## A first run\n.*?```sh\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.S
    )
    assert "hello: 1 handled" in shell(first_run)
    shell("reprise new billing --lang c && billing/build && cd billing && reprise test test.toml")

    completed = shell(
        "source local/share/bash-completion/completions/reprise; COMP_WORDS=(reprise run --unt); "
        "COMP_CWORD=2; _reprise reprise --unt run; echo ${COMPREPLY[*]}"
    )
    assert completed == "--until-idle\n"
    for script in "zsh/site-functions/_reprise", "fish/vendor_completions.d/reprise.fish":
        assert "until-idle" in (prefix / "share" / script).read_text()


def test_the_binary_needs_no_library_that_the_image_lacks():
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", os.environ["REPRISE"]))
    assert needed and [it for it in needed if not re.fullmatch(RUNTIME_LIBRARIES, it)] == []
    assert "libssl3" in DOCKERFILE.rpartition("FROM")[2]


def test_the_image_is_built_with_the_projects_rust():
    channel = tomllib.loads((ROOT / "rust-toolchain.toml").read_text())["toolchain"]["channel"]
    assert f"FROM rust:{channel}-" in DOCKERFILE


@pytest.mark.parametrize("kind", MANIFESTS)
def test_a_manifest_fits_its_schema(kind):
    kubernetes_validate.validate(MANIFESTS[kind], "1.37", strict=True)


def test_the_grace_period_outlasts_the_drain_and_the_last_commit():
    drain = tomllib.loads(PIPELINES)["pipelines"]["billing"]["drain_timeout"]
    assert POD["terminationGracePeriodSeconds"] > int(drain.removesuffix("s")) + 30


def test_the_pods_command_answers_its_probes_and_handles_an_order(reprise, kafka, web, tmp_path):
    [container] = POD["containers"]
    [admin] = container["ports"]
    topic, address = kafka.create(), f"127.0.0.1:{free_port()}"
    pipelines = PIPELINES
    for theirs, ours in {
        f"0.0.0.0:{admin['containerPort']}": address,
        "/var/lib/reprise": str(tmp_path),
        '["orders"]': json.dumps([topic]),
        '"billing"': json.dumps(unique("g")),
    }.items():
        assert theirs in pipelines
        pipelines = pipelines.replace(theirs, ours)
    reprise.configure(pipelines)
    values = {"KAFKA": kafka.address, "BILLING_URL": web.url, "REPRISE_ADMIN_TOKEN": "t" * 48}
    environment = {it["name"]: values[it["name"]] for it in container["env"]}

    host = reprise.spawn(*container["args"], env=environment)
    host.wait_for_log('"message":"ready"')
    for probe in "startupProbe", "readinessProbe", "livenessProbe":
        request = container[probe]["httpGet"]
        assert request["port"] == admin["name"]
        # The kubelet names the pod's address, and has no token.
        asked = Request(f"http://{address}{request['path']}", headers={"Host": "10.1.2.3:9464"})
        with urlopen(asked) as answer:
            assert answer.status == 200
    assert "billing" in reprise.command("status", env=environment).stdout
    kafka.produce(topic, [Message("a", "an order")])
    host.wait_for(lambda: web.requests, "the order")
    assert "billing: 1 handled" in host.stop().stdout
