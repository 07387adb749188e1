import subprocess
import sys

from support import BUILD, ROOT


def test_the_generated_pages_are_up_to_date():
    command = [sys.executable, ROOT / "scripts/make_reference.py", "--build", BUILD, "--check"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
