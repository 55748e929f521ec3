"""A short `./dev chaos`, and what the checker makes of its recordings once they are doctored."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from chaos.recording import judge

# What the checker must find, and the change to each matching line that should make it.
DOCTORINGS = [
    ("Lost", r"^output \d+77 .*\n", ""),
    ("Repeated", r"^output .*\n", r"\g<0>\g<0>"),
    ("Invented", r"^output (\d+77) ", r"letter \1 "),
    ("Early", r"^(rules .*) \d+$", r"\1 60000"),
    ("Miscounted", r"^(call \d+ \d+ \d+ \d+)( |$)", r"\1:3:ok\2"),
    ("Overtook|Overlapped", r"^(message \d+ \d+ \d+) .*", r"\1 0"),
    ("NeverSettled", r"^commit .*\n", ""),
]


@pytest.mark.parametrize("broker", ["kafka", "pulsar"])
def test_the_promises_hold_through_one_fault_of_each_kind(broker, tmp_path):
    command = [sys.executable, "-m", "chaos", broker, "--seed", "1", "--keep", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parent, check=True)

    recordings = list(tmp_path.glob("*/*.recording"))
    assert len(recordings) >= 3
    for recording in recordings:
        for violation, line, change in DOCTORINGS:
            doctored = tmp_path / "doctored"
            doctored.write_text(re.sub(line, change, recording.read_text(), flags=re.MULTILINE))
            _, found = judge(doctored)
            assert re.match(violation, found or ""), f"{recording.name}: {violation}, not {found}"
