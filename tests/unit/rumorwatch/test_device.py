import pytest
import torch

from models.nn import device

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="this machine's GPU works")

CARD = "sys/bus/pci/devices/0000:01:00.0"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def having(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    monkeypatch.setattr(device, "SYSTEM_ROOT", tmp_path)
    device.gpu_problem.cache_clear()
    yield having
    device.gpu_problem.cache_clear()


@pytest.mark.parametrize(
    "files", [{"dev/nvidia0": ""}, {f"{CARD}/vendor": "0x10de\n", f"{CARD}/class": "0x030200\n"}]
)
def test_a_gpu_that_torch_cannot_use_is_logged_unless_the_cpu_was_chosen(machine, files, caplog):
    machine(files)
    assert device.choose_device("cpu").type == "cpu"
    assert not caplog.text
    assert device.choose_device(None).type == "cpu"
    assert "Using the CPU: this machine has a GPU that torch cannot use (" in caplog.text


def test_a_gpu_that_torch_lists_but_cannot_run_on_is_not_chosen(machine, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert device.choose_device(None).type == "cpu"
    assert "cannot use" in caplog.text


def test_a_machine_with_no_gpu_says_nothing(machine, caplog):
    machine({f"{CARD}/vendor": "0x10de\n", f"{CARD}/class": "0x020000\n"})
    assert device.choose_device(None).type == "cpu"
    assert not caplog.text
