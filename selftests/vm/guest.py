# SPDX-License-Identifier: GPL-2.0
"""One QEMU process and the conversation with the guest's "supervise"."""

import secrets
import select
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

KERNEL_ARGUMENTS = [
    "loglevel=5", "printk.devkmsg=on", "sysrq_always_enabled",
    # A kernel that cannot go on stops at once instead of at the time limit.
    "panic=-1", "oops=panic", "softlockup_panic=1", "sysctl.kernel.panic_on_rcu_stall=1",
    # A busy host makes good clocks look bad.
    "tsc=reliable", "no_timer_check",
    # QEMU translates a library anew for each address that it is mapped at.
    "norandmaps",
    # "init" starts the others once stale_int3.ko is loaded.
    "maxcpus=1",
    # Skip the delay loop's calibration and the ciphers' self-tests.
    "lpj=8000000", "cryptomgr.notests",
]
PORTS = ("stdout", "stderr", "control")
# What each kind of card adds to QEMU's options for the tap and for the device.
CARDS = {
    "e1000e": ("", ""),
    "vmxnet3": ("", ""),
    "virtio-net": (",queues=2", ",mq=on,vectors=6"),
}


@dataclass
class Machine:
    kernel: Path
    initramfs: Path
    cpus: int
    memory: str
    icount: bool
    share: Path | None
    link: Path | None
    cards: list[str]
    append: list[str]
    arm64: bool

    def board(self) -> list[str]:
        """Return the emulator, with its choice of board and CPU."""
        if self.arm64:
            return ["qemu-system-aarch64", "-machine", "virt", "-cpu", "neoverse-n1"]
        # With fast strings, a copy would count one instruction for each byte.
        words = ["qemu-system-x86_64", "-cpu", "max,-erms,-fsrm" if self.icount else "max"]
        if self.kernel.parent.name.endswith("-debug"):
            # The default board routes interrupts by an ACPI loop that takes this kernel a minute.
            words += ["-machine", "q35"]
        return words

    def arguments(self, channels: dict[str, int]) -> list[str]:
        """Return QEMU's command line, given a socket for each channel."""
        console = "console=ttyAMA0" if self.arm64 else "console=ttyS0"
        # -nodefaults leaves out the network card.
        words = [*self.board(), "-nodefaults", "-no-user-config", "-no-reboot",
                 "-display", "none", "-m", self.memory, "-smp", str(self.cpus),
                 "-kernel", str(self.kernel), "-initrd", str(self.initramfs),
                 "-append", " ".join([console, *KERNEL_ARGUMENTS, *self.append])]
        if self.icount:
            words += ["-accel", "tcg", "-icount", "shift=0,sleep=off"]
        else:
            words += ["-accel", "tcg,thread=multi"]

        export = "local,security_model=none,multidevs=remap"
        words += ["-virtfs", f"{export},mount_tag=host,path=/,readonly=on"]
        if self.share:
            path = str(self.share).replace(",", ",,")
            words += ["-virtfs", f"{export},mount_tag=share,path={path}"]
        if self.link:
            first = not self.link.exists()
            path = str(self.link).replace(",", ",,")
            words += ["-netdev", f"stream,id=link,addr.type=unix,addr.path={path},"
                      f"server={'on' if first else 'off'}",
                      "-device", f"virtio-net,netdev=link,romfile=,mac=02:00:00:00:00:0{2 - first}"]
        plug = str(Path(__file__).with_name("plug")).replace(",", ",,")
        for index, card in enumerate(self.cards):
            tap, device = CARDS[card]
            address = f"02:{secrets.token_bytes(5).hex(':')}"
            words += ["-netdev", f"tap,id=card{index},script={plug},downscript=no{tap}",
                      "-device", f"{card},netdev=card{index},romfile=,mac={address}{device}"]

        for name, descriptor in channels.items():
            words += ["-chardev", f"socket,id={name},fd={descriptor}"]
        words += ["-serial", "chardev:console", "-mon", "monitor", "-device", "virtio-serial"]
        for name in PORTS:
            words += ["-device", f"virtserialport,chardev={name},name={name}"]
        return words


class Guest:
    """A running machine, whose command's output is copied to ours."""

    def __init__(self, machine: Machine) -> None:
        pairs = {name: socket.socketpair() for name in (*PORTS, "console", "monitor")}
        theirs = {name: pair[1].fileno() for name, pair in pairs.items()}
        # setpriv: QEMU must not outlive us, even if we are killed.
        self._qemu = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *machine.arguments(theirs)],
            stdin=subprocess.DEVNULL, pass_fds=list(theirs.values()), start_new_session=True)
        for pair in pairs.values():
            pair[1].close()
        self._sockets = {name: pair[0] for name, pair in pairs.items()}
        self._open = {sock: name for name, sock in self._sockets.items()}
        self._text = {"console": bytearray(), "control": bytearray()}
        self._copied = {"stdout": 0, "stderr": 0}
        self._deadline = 0.0

    @property
    def log(self) -> str:
        return self._text["console"].decode(errors="replace").replace("\r", "")

    @property
    def report(self) -> dict[str, str]:
        """What the guest has said on the control port."""
        lines = self._text["control"].decode(errors="replace").split("\n")[:-1]
        return {word: value for word, _, value in (line.partition(" ") for line in lines)}

    def expire(self) -> None:
        """Make the current wait run out of time. A signal handler may call this."""
        self._deadline = 0.0

    def wait(self, seconds: float) -> bool:
        """Wait until the job or the machine ends. Return False if time ran out."""
        self._deadline = time.monotonic() + seconds
        while self._open and not self._finished():
            left = self._deadline - time.monotonic()
            if left <= 0:
                return False
            self._receive(min(left, 1))
        return True

    def dump_tasks(self) -> None:
        """Have the guest log what its CPUs, blocked tasks and command are doing."""
        requests = [("monitor", b"sendkey alt-sysrq-l\n"), ("monitor", b"sendkey alt-sysrq-w\n"),
                    ("control", b"stacks\n")]
        for channel, request in requests:
            try:
                self._sockets[channel].sendall(request)
            except ConnectionError:
                return
            self.wait(1)

    def stop(self) -> None:
        self._qemu.kill()
        self._qemu.wait()

    def drain(self) -> None:
        """Read what a stopped machine left in the sockets."""
        while self._open:
            self._receive(None)

    def _finished(self) -> bool:
        report = self.report
        return "end" in report and all(
            copied >= int(report.get(name, 0)) for name, copied in self._copied.items())

    def _receive(self, seconds: float | None) -> None:
        for sock in select.select(list(self._open), [], [], seconds)[0]:
            name = self._open[sock]
            try:
                data = sock.recv(1 << 16)
            except ConnectionResetError:
                data = b""
            if not data:
                del self._open[sock]
            elif name in self._text:
                self._text[name] += data
            elif name in self._copied:
                output = sys.stdout.buffer if name == "stdout" else sys.stderr.buffer
                output.write(data)
                output.flush()
                self._copied[name] += len(data)
