import sys

import pytest
import torch
from bursts import shoot, write_burst

from burstcli.cli import main


def pytest_runtest_setup():
    """Untrained networks draw their weights from torch's global generator, in tests and in fixtures of any scope."""
    torch.manual_seed(0)


@pytest.fixture
def bipnet(monkeypatch, capsys):
    """Runs the command in this process, and returns its status, standard output and standard error."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bipnet", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def burst_folder(tmp_path):
    write_burst(tmp_path / "burst", shoot(frames=4).as_frames())
    return tmp_path / "burst"
