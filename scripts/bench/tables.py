# SPDX-License-Identifier: GPL-2.0
"""The tables of "make bench", made from the records of "measure"."""

from dataclasses import dataclass
from statistics import median
from typing import Any

Record = dict[str, Any]

PROTOCOLS = ("tcp", "udp")
LIBRARY_STACKS = ("library", "one-packet", "batched", "direct", "module")
STACKS = ("kernel", "busy-poll", "io-uring", "af-xdp", *LIBRARY_STACKS)
LAYERS = {"entry_ns": "entry and copy", "transport_ns": "transport", "ip_ns": "IP and device",
          "filter_ns": "filter", "wake_up_ns": "wake-up"}


@dataclass
class Table:
    title: str
    heading: list[str]
    rows: list[list[str]]
    labels: int = 1  # columns of words, before those of figures

    def text(self) -> str:
        """Return a directive of reStructuredText."""
        widths = [max(map(len, column)) for column in zip(self.heading, *self.rows)]
        rule = ["=" * width for width in widths]
        lines = ["  ".join(cell.ljust(width) if i < self.labels else cell.rjust(width)
                           for i, (cell, width) in enumerate(zip(row, widths))).rstrip()
                 for row in (rule, self.heading, rule, *self.rows, rule)]
        return f".. table:: {self.title}\n\n" + "".join(f"   {line}\n" for line in lines)

    def markdown(self) -> str:
        rule = ["---" if i < self.labels else "---:" for i in range(len(self.heading))]
        return "".join(f"| {' | '.join(row)} |\n" for row in (self.heading, rule, *self.rows))


def select(records: list[Record], kind: str, row: str) -> list[Record]:
    return [record for record in records if (record["kind"], record["row"]) == (kind, row)]


def cases(records: list[Record], kind: str, row: str) -> list[Record]:
    """Return the results of "splitstack bench" in a row."""
    return [case for record in select(records, kind, row) for case in record["bench"]["results"]]


def is_local(record: Record) -> bool:
    return bool(record["row"].startswith("local-"))


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def comparison(kernel: float, library: float, carried: float) -> list[str]:
    return [figure(kernel), figure(library), f"{kernel / library:.2f}", f"{carried:.1%}"]


def round_trips(records: list[Record]) -> Table:
    rows = []
    for record in select(records, "instructions", "round-trip"):
        run = record["bench"]
        rules = "conntrack" if run["conntrack"] else "firewall" if run["firewall"] else "none"
        rows += [[case["protocol"].upper(), rules,
                  *comparison(case["kernel"]["median_ns"], case["library"]["median_ns"],
                              case["carried"])] for case in run["results"]]
    return Table("Instructions for a 1-byte round trip",
                 ["protocol", "rules", "kernel", "library", "ratio", "carried"],
                 sorted(rows, key=lambda row: row[0]), labels=2)


def peers(records: list[Record], kind: str, row: str, title: str) -> Table:
    """One line for each way of waiting and each stack, at the smallest size."""
    found = cases(records, kind, row)
    smallest = {(case["mode"], case["protocol"]): case
                for case in sorted(found, key=lambda case: -case["size"])}
    names = ["", *(["p99"] if kind == "time" else []), "ratio", "carried"]
    rows = []
    for mode in dict.fromkeys(case["mode"] for case in found):
        for stack in STACKS:
            cells = []
            for protocol in PROTOCOLS:
                case = smallest[mode, protocol]
                if stack not in case:
                    cells += [""] * len(names)
                    continue
                times = case[stack]
                cells += [figure(times["median_ns"])] if kind == "instructions" else [
                    figure(times[key] / 1000) for key in ("median_ns", "p99_ns")]
                cells += [f"{times['ratio']:.2f}",
                          f"{times['carried']:.0%}" if stack in LIBRARY_STACKS else ""]
            if any(cells):
                rows.append([mode, stack, *cells])
    heading = [name or protocol.upper() for protocol in PROTOCOLS for name in names]
    return Table(title, ["mode", "stack", *heading], rows, labels=2)


def breakdown(records: list[Record]) -> Table:
    found = [(f"{case['protocol'].upper()} {stack}", case[stack])
             for case in cases(records, "instructions", "breakdown")
             for stack in ("kernel", "library")]
    parts = {"user space and system calls": [times["breakdown"]["user_ns"] for _, times in found]}
    for direction in ("send", "receive"):
        for key, layer in LAYERS.items():
            parts[f"{direction}: {layer}"] = [times["breakdown"][direction][key]
                                              for _, times in found]
    parts["total"] = [times["median_ns"] for _, times in found]
    return Table("Instructions in each layer, both ends sleeping",
                 ["layer", *(name for name, _ in found)],
                 [[name, *(f"{round(cost, -2):,}" for cost in costs)]
                  for name, costs in parts.items() if found])


def programs(records: list[Record], kind: str, title: str, unit: int) -> Table:
    rows = []
    for case in cases(records, kind, "bulk"):
        costs = [case[stack]["median_ns"] / unit / (case["bytes"] / 1024)
                 for stack in ("kernel", "library")]
        rows.append([f"16 MiB in 8 KiB writes, {case['mode']}", "KiB",
                     *comparison(*costs, case["carried"])])
    rows += [[record["title"], record["operation"],
              *comparison(median(record["kernel"]) / unit, median(record["library"]) / unit,
                          record["carried"])]
             for record in records if record["kind"] == kind and "operation" in record
             and not is_local(record) and record["row"] != "services"]
    return Table(title, ["work", "for each", "kernel", "library", "ratio", "carried"], rows,
                 labels=2)


def service_pairs(records: list[Record]) -> list[tuple[Record, Record]]:
    """Return each program's records, without trust_established and with it."""
    found = select(records, "instructions", "services")
    trusting = {record["title"]: record for record in found if record["host"] == "trusting"}
    return [(record, trusting[record["title"]]) for record in found
            if record["host"] == "ordinary" and record["title"] in trusting]


def service_ratio(record: Record) -> float:
    return float(median(record["kernel"]) / median(record["library"]))


def services(records: list[Record]) -> Table:
    return Table("Instructions for a request to a real program, on an ordinary host",
                 ["work", "kernel", "library", "ratio", "carried", "trusting", "ratio", "carried"],
                 [[usual["title"], *comparison(median(usual["kernel"]), median(usual["library"]),
                                               usual["carried"]),
                   figure(median(trusting["library"])), f"{service_ratio(trusting):.2f}",
                   f"{trusting['carried']:.1%}"] for usual, trusting in service_pairs(records)])


def headline(records: list[Record]) -> Table:
    """Return the README's table."""
    return Table("README", ["program", "gain",
                            "with [`trust_established`](Documentation/firewall.rst)"],
                 [[pair[0]["title"], *(f"{service_ratio(record):.2f}×" for record in pair)]
                  for pair in service_pairs(records)])


def share_carried(record: Record) -> float:
    return float(record["carried_bytes"] / record["moved"])


def requests(records: list[Record], row: str, title: str) -> Table:
    return Table(f"Instructions for a request{title}",
                 ["work", "path", "kernel", "library", "ratio", "carried"],
                 [[record["title"], record["path"],
                   *comparison(record["kernel"], record["library"], share_carried(record))]
                  for record in select(records, "instructions", row)], labels=2)


def sizes(records: list[Record]) -> Table:
    """Return some of the sweeps on the ordinary host, without trust_established and with it."""
    found = {(record["size"], record["host"]): record
             for record in select(records, "instructions", "services-sweep")}
    pairs = [(found[size, "ordinary"], found[size, "trusting"])
             for size in (100, 1024, 4096, 16384, 65536, 262144, 524288, 1000000)
             if (size, "ordinary") in found and (size, "trusting") in found]
    return Table("Instructions for a request, by size, on an ordinary host",
                 ["work", "kernel", "library", "ratio", "carried", "trusting", "ratio"],
                 [[usual["title"],
                   *comparison(usual["kernel"], usual["library"], share_carried(usual)),
                   figure(trusting["library"]), f"{trusting['kernel'] / trusting['library']:.2f}"]
                  for usual, trusting in pairs])


def hosts(records: list[Record]) -> Table:
    paths = {"packets": "veth", "shortcut": "loopback"}
    return Table("Instructions for a request, by host",
                 ["host", "work", "path", "kernel", "library", "ratio", "carried"],
                 [[record["host"], record["title"], paths[record["path"]],
                   *comparison(record["kernel"], record["library"], share_carried(record))]
                  for row in ("ordinary", "trusting", "listeners")
                  for record in select(records, "instructions", row)], labels=3)


def memory(records: list[Record]) -> Table:
    rows = []
    for record in select(records, "instructions", "memory"):
        kernel, library = record["kernel_memory"], record["library_memory"]
        rows.append([record["title"], record["path"],
                     *(f"{size / 1024:.0f}" for size in (kernel, library, library - kernel)),
                     f"{share_carried(record):.1%}"])
    return Table("KiB of memory for each end of a connection",
                 ["work", "path", "kernel", "library", "more", "carried"], rows, labels=2)


def overheads(records: list[Record]) -> Table:
    costs = [(record["title"], median(record["kernel"]), median(record["library"]))
             for record in select(records, "instructions", "files")]
    found = cases(records, "instructions", "bystander")
    alone = {case["protocol"]: case["kernel"] for case in found if "bystander" not in case}
    costs += [(f"{case['protocol'].upper()} round trip beside a migrated session",
               alone[case["protocol"]]["median_ns"], case["bystander"]["median_ns"])
              for case in found if "bystander" in case]
    return Table("Instructions for work that gains nothing", ["work", "without", "with", "more"],
                 [[title, figure(plain), figure(cost), f"{cost / plain - 1:.1%}"]
                  for title, plain, cost in costs])


def idle(records: list[Record]) -> Table:
    return Table("An idle connection, at both ends",
                 ["stack and period", "instructions", "wake-ups", "module's timers and work"],
                 [[record["title"], *(f"{record[key]:,}"
                                      for key in ("cpu_ns", "wake_ups", "callbacks"))]
                  for record in select(records, "instructions", "idle")])


def capture_costs(records: list[Record]) -> Table:
    found = cases(records, "instructions", "capture")
    return Table("Instructions to send and receive a datagram, in batches of 32",
                 ["bytes", "kernel", "library", "ratio", "carried"],
                 [[f"{library['size']:,}", *comparison(kernel["datagram_ns"],
                                                       library["datagram_ns"], library["carried"])]
                  for kernel, library in zip(found[::2], found[1::2])])


def capture_rates(records: list[Record]) -> Table:
    return Table("Datagrams a second in UDP capture",
                 ["bytes", "stack", "lossless", "ratio", "lost in a pause", "steady", "lost",
                  "sender's CPU", "reader's CPU"],
                 [[f"{case['size']:,}", case["stack"], f"{case['lossless_rate']:,}",
                   f"{case['ratio']:.2f}", f"{case['pause_loss']:.2%}", f"{case['rate']:,}",
                   f"{case['loss']:.2%}", f"{case['send_load']:.0%}", f"{case['receive_load']:.0%}"]
                  for case in cases(records, "time", "capture")], labels=2)


def zero_copy(records: list[Record], kind: str, title: str, unit: int) -> Table:
    return Table(f"{title} for a round trip with the zero-copy calls",
                 ["protocol", "bytes", "kernel", "copying", "zero-copy", "ratio to copying"],
                 [[case["protocol"].upper(), f"{case['size']:,}",
                   *(figure(case[stack]["median_ns"] / unit)
                     for stack in ("kernel", "copying", "zero-copy")),
                   f"{case['copying']['median_ns'] / case['zero-copy']['median_ns']:.2f}"]
                  for case in cases(records, kind, "zero-copy")])


def sends(records: list[Record]) -> Table:
    return Table("Microseconds in each send of a steady stream",
                 ["stack", "median", "p99", "ratio"],
                 [[stack, *(figure(case[stack][key] / 1000) for key in ("median_ns", "p99_ns")),
                   f"{case[stack]['ratio']:.2f}"]
                  for case in cases(records, "time", "outboard")
                  for stack in ("kernel", "library", "outboard")])


def shortcuts(records: list[Record], kind: str, title: str, unit: int) -> Table:
    others = ("kernel", "af-unix", "sockmap", "handover", "memory")
    found = []
    for case in cases(records, kind, "shortcut"):
        is_bulk = case["test"] == "bulk"
        each = case["bytes"] / 1024 if is_bulk else 1
        found.append((f"{'16 MiB in 8 KiB writes' if is_bulk else '1 byte'}, {case['mode']}",
                      "KiB" if is_bulk else "round trip", case["shortcut"]["carried"],
                      [case[stack]["median_ns"] / each if stack in case else None
                       for stack in (*others, "shortcut")]))
    found += [(record["title"], record["operation"], record["carried"],
               [median(record[stack]) if stack in record else None
                for stack in (*others, "library")])
              for record in records if record["kind"] == kind and is_local(record)]
    return Table(title, ["work", "for each", *others, "shortcut", "ratio", "carried"],
                 [[work, each, *(figure(cost / unit) if cost else "" for cost in costs),
                   f"{costs[0] / costs[-1]:.2f}", f"{carried:.1%}"]
                  for work, each, carried, costs in found], labels=2)


def make(records: list[Record]) -> list[Table]:
    return [
        services(records),
        hosts(records),
        sizes(records),
        round_trips(records),
        peers(records, "instructions", "peers",
              "Instructions for a 1-byte round trip, by stack"),
        breakdown(records),
        requests(records, "replies", ", by size"),
        requests(records, "sweep", ", by size in finer steps"),
        requests(records, "sendfile", " that sendfile answers"),
        requests(records, "loops", ", by event loop and path"),
        requests(records, "pools", " among many connections"),
        requests(records, "rates", ", by rate"),
        requests(records, "lifetimes", ", by the connection's lifetime"),
        requests(records, "disabled", " while splitstack is disabled"),
        requests(records, "attached", " with no library"),
        memory(records),
        programs(records, "instructions", "Instructions for programs", 1),
        shortcuts(records, "instructions", "Instructions within one host", 1),
        capture_costs(records),
        zero_copy(records, "instructions", "Instructions", 1),
        overheads(records),
        idle(records),
        peers(records, "time", "peers", "Microseconds for a 1-byte round trip"),
        peers(records, "time", "burst", "Microseconds for a burst of 32 messages of 100 bytes"),
        programs(records, "time", "Microseconds for programs", 1000),
        shortcuts(records, "time", "Microseconds within one host", 1000),
        zero_copy(records, "time", "Microseconds", 1000),
        sends(records),
        capture_rates(records),
    ]
