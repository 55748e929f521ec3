"""A short `./dev chaos`, and what the checker makes of its recordings once they are doctored."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from chaos.recording import judge


def without(kind):
    return lambda text: re.sub(rf"^({kind}) .*\n", "", text, flags=re.M)


def replacing(pattern, replacement):
    return lambda text: re.sub(pattern, replacement, text, count=1, flags=re.M)


DOCTORINGS = [
    ("Lost", without("letter")),
    ("Repeated", lambda text: text + "".join(re.findall(r"^output .*\n", text, flags=re.M))),
    ("Early", replacing(r"^(rules .*) \d+$", r"\1 60000")),
    ("Miscounted", lambda text: re.sub(r":2:ok", ":3:ok", text)),
    (
        "Overtook|Overlapped",
        lambda text: re.sub(r"^(message \d+ \d+ \d+) .*", r"\1 0", text, flags=re.M),
    ),
    ("NeverSettled", without("commit")),
]


@pytest.mark.parametrize("broker", ["kafka", "pulsar"])
def test_the_promises_hold_through_one_fault_of_each_kind(broker, tmp_path):
    command = [sys.executable, "-m", "chaos", broker, "--seed", "1", "--keep", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parent, check=True)

    recordings = list(tmp_path.glob("*/*.recording"))
    assert len(recordings) >= 3
    for recording in recordings:
        for violation, doctor in DOCTORINGS:
            doctored = tmp_path / "doctored"
            doctored.write_text(doctor(recording.read_text()))
            _, found = judge(doctored)
            assert re.match(violation, found or ""), f"{recording.name}: {violation}, not {found}"
