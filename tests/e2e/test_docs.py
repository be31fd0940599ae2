"""Runs the shell blocks of the README and the docs, a page's blocks in order and in one folder."""
import os
import re
import shutil

import pytest

from harness import ROOT, build, ferv_path, run, started

pytestmark = [pytest.mark.usefixtures("sampling"), pytest.mark.unsanitized]


def commands(page):
    """All but those that build or install, which test_shipping.py tries."""
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S)
    return [line.replace("scripts/ferv", "ferv") for block in blocks for line in block.splitlines()
            if re.match("(scripts/)?ferv ", line)]


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", filter(commands, PAGES), ids=lambda page: page.name)
@pytest.mark.slow
def test_commands(page):
    shutil.copy(ROOT / "README.md", ".")
    os.mkdir("bin")
    os.symlink(ferv_path(), "bin/ferv")
    shutil.copy(build("matrix.c", "-g"), "app")
    with started("sh", "-c", "while :; do :; done") as target:
        environment = {**os.environ, "PID": str(target.pid), "PATH": f"{os.getcwd()}/bin:/usr/bin:/bin"}
        for command in commands(page):
            result = run("sh", "-c", command, env=environment, status=None)
            is_gate = "--fail-above" in command and "grew" in result.stderr and result.returncode == 1
            assert result.returncode == 0 or is_gate, (command, result.stderr)


def test_the_pages_that_teach_have_commands():
    assert {"README.md", "walk.md", "stacks.md"} <= {page.name for page in filter(commands, PAGES)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    assert page.name == "README.md" or f"(docs/{page.name})" in (ROOT / "README.md").read_text()
