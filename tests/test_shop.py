"""Runs the commands of docs/shop.md, in order."""

import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "shop.md"
GREEN, PINK, ROSES = "22697", "22698", "22699"


def listed(table):
    return [line.split()[1] for line in table.splitlines()[1:]]


def test_the_shop_walk_through(installation, data):
    orders = data / "online-retail" / "online_retail.csv.gz"
    (installation.home / orders.name).symlink_to(orders)
    environment = installation.environment() | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    }

    def run(command):
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", command],
            env=environment,
            cwd=installation.home,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    commands = re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)
    imported, catalogue, for_you, together, again, cart, _, sold_out, scores = map(run, commands)

    assert all(count in imported for count in ("397,924 events", "135,080 no user", "8,905 count is negative"))
    assert "Imported 3,665 events" in catalogue
    with gzip.open(orders, "rt") as lines:
        bought = {line.split(",")[1] for line in lines if ",12347," in line}
    assert len(listed(for_you)) == 5 and bought.isdisjoint(listed(for_you)) and "because" in for_you
    assert len(listed(again)) == 5 and bought.issuperset(listed(again))
    assert set(listed(together)[:2]) == {PINK, ROSES} and "PINK REGENCY TEACUP" in together
    assert len(listed(cart)) == 5 and PINK in listed(cart) and {GREEN, ROSES}.isdisjoint(listed(cart))
    assert len(listed(sold_out)) == 5 and listed(sold_out)[:4] == [item for item in listed(together) if item != PINK]
    assert re.search(r"^auto +\+0\.\d+ ±0\.\d+\*", scores, re.MULTILINE), scores
