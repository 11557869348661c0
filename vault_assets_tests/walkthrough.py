"""Follow a page of the manual as a reader would.

A block is part of the walk if its language is `sh` (commands that must succeed) or `console` (commands after `$`,
each with what it prints; `...` stands for any text), or if the line before it is a `path`: (a file to write).
"""

import os
import re
import shlex
import subprocess
from typing import NamedTuple

from vault_assets_tests.harness import BIN

_BLOCK = re.compile(r"(?ms)(?:^`(?P<path>[^`\n]+)`:\n\n)?^```(?P<language>\w+)\n(?P<text>.*?)^```")
_END_OF_STEP = "end of step"


class Step(NamedTuple):
    command: str
    output: str | None = None

    def shows(self, printed):
        """Columns are aligned on the page, and separated by tabs in a pipe."""
        if self.output is None:
            return True
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in self.output.split("..."))
        return bool(re.fullmatch(pattern, " ".join(printed.split())))


def steps_of(page):
    for block in _BLOCK.finditer(page):
        if path := block["path"]:
            yield Step(f"mkdir -p $(dirname {path}) && printf %s {shlex.quote(block['text'])} > {path}")
        elif block["language"] == "sh":
            yield Step(block["text"])
        elif block["language"] == "console":
            for command, output in re.findall(r"(?ms)^\$ (.*?)\n(.*?)(?=^\$ |\Z)", block["text"]):
                yield Step(f"{command} || [ $? = 1 ]", output)  # 1 only says that a person is needed


def follow(steps, folder):
    """What each step prints."""
    script = "".join(f"{step.command}\necho; echo {_END_OF_STEP}\n" for step in steps)
    person = {
        f"GIT_{who}_{what}": "reader@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    environment = os.environ | person | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.split(f"\n{_END_OF_STEP}\n")[:-1]
