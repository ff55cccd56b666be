"""Serial ports as Linux, macOS and Windows present them."""

import errno
import grp
import os
import termios
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from xcsfpga.devices.serial.port import Port
from xcsfpga.errors import InputError, LinkError
from xcsfpga.protocol import BAUD
from xcsfpga_boards.bridges import FT231X, FT2232H, FT4232H, may_be_uart
from xcsfpga_boards.flashing import loader_command
from xcsfpga_boards.presets import PRESETS


def usb_port(bridge, device="/dev/ttyUSB1", location="1-2:1.1", serial_number=None):
    port = ListPortInfo(device, skip_link_detection=True)
    port.vid, port.pid = 0x0403, bridge.product_id
    port.location, port.serial_number = location, serial_number
    return port


@pytest.fixture
def plug_in(monkeypatch):
    return lambda *ports: monkeypatch.setattr(list_ports, "comports", lambda: list(ports))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("/dev/ttyUSB0", "1-2.3:1.0"), ("/dev/ttyUSB1", "1-2.3:1.1")),
        (("/dev/cu.usbserial-ib7Ck20", "20-1"), ("/dev/cu.usbserial-ib7Ck21", "20-1")),
        (("/dev/cu.usbserial-1410A", "20-1"), ("/dev/cu.usbserial-1410B", "20-1")),
        (("COM4", None, "IB7CK2A"), ("COM3", None, "IB7CK2B")),
    ],
)
def test_only_the_programming_channel_is_left_alone(first, second):
    assert not may_be_uart(usb_port(FT2232H, *first))
    assert may_be_uart(usb_port(FT2232H, *second)) and may_be_uart(usb_port(FT231X, *first))


def test_a_pseudo_terminal_is_opened_at_a_rate_that_macos_has(tmp_path):
    master, slave = os.openpty()
    (link := tmp_path / "port").symlink_to(os.ttyname(slave))
    with os.fdopen(master), os.fdopen(slave), closing(Port(str(link), BAUD)) as port:
        assert termios.tcgetattr(slave)[4] == termios.B38400 and port.baud == BAUD


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (FileNotFoundError(errno.ENOENT, "Die Datei fehlt."), "no such port"),
        (PermissionError(errno.EACCES, "Zugriff verweigert"), "another program"),
    ],
)
def test_errors_as_pyserial_words_them_on_windows(monkeypatch, error, cause):
    def refuse(*_, **__):
        raise serial.SerialException(f"could not open port 'COM3': {error!r}")

    monkeypatch.setattr(serial, "Serial", refuse)
    with pytest.raises(LinkError, match=cause):
        Port("COM3", BAUD)


@pytest.mark.parametrize(
    ("bridge", "good", "bad"),
    [
        (
            FT231X,
            [9600, 115_200, 921_600, 1_500_000, 2_000_000, BAUD],
            [1_750_000, 2_500_000, 3_010_000],
        ),
        (FT2232H, [2_500_000, 4_000_000, 8_000_000, 12_000_000], [7_000_000, 10_000_000]),
    ],
)
def test_rates_that_a_bridge_can_make(bridge, good, bad):
    for baud in good:
        bridge.check_baud(baud)
    for baud in bad:
        with pytest.raises(InputError, match=bridge.name):
            bridge.check_baud(baud)


def test_a_rate_that_the_bridge_lacks_is_refused_before_any_work(run, plug_in, tmp_path):
    assert "FT231X" in run("build", "ulx3s-12f", "--baud", 2_500_000, status=1).err
    plug_in(usb_port(FT231X, port := str(tmp_path / "ttyUSB0")))
    assert "FT231X" in run("selftest", "--device", f"{port}@6000000", status=1).err


@pytest.mark.parametrize(
    ("bridges", "named", "target"),
    [
        ([FT2232H], None, "-b ecpix5"),
        ([FT4232H, FT231X], None, "-c ft4232"),
        ([FT4232H, FT2232H], "ecpix5_r03", "-c ft4232"),
        ([FT4232H, FT2232H], "ecpix5", "-b ecpix5"),
    ],
)
def test_the_ecpix5s_revision_is_found(monkeypatch, tmp_path, plug_in, bridges, named, target):
    (tmp_path / "openFPGALoader").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    plug_in(*map(usb_port, bridges))
    assert loader_command(PRESETS["ecpix5-85f"], None, named)[1:3] == target.split()


def test_two_boards_that_could_be_the_ecpix5(run, plug_in):
    plug_in(usb_port(FT2232H), usb_port(FT4232H))
    assert "--loader-board" in run("flash", "ecpix5-85f", status=1).err


@pytest.mark.parametrize(
    ("group", "mode", "fix"),
    [(46, 0o664, "-aG plugdev"), (46, 0o600, "udev"), (0, 0o660, "udev"), (999, 0o660, "udev")],
)
def test_doctor_names_the_ports_own_group(run, monkeypatch, tmp_path, plug_in, group, mode, fix):
    plug_in(usb_port(FT231X, str(port := tmp_path / "ttyUSB0")))
    port.touch()
    status, usual = SimpleNamespace(st_gid=group, st_mode=mode), Path.stat
    groups = {0: SimpleNamespace(gr_name="root"), 46: SimpleNamespace(gr_name="plugdev")}
    monkeypatch.setattr(Path, "stat", lambda p, **k: status if p == port else usual(p, **k))
    monkeypatch.setattr(os, "access", lambda path, _: path != port)
    monkeypatch.setattr(grp, "getgrgid", groups.__getitem__)
    assert fix in run("doctor").out
