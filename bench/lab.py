"""A scratch folder in which a program is run and timed."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float


@dataclass(frozen=True)
class Lab:
    program: Path
    folder: Path

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def scenario(self, tasks: int, **keys: object) -> None:
        rows = (json.dumps({"input": f"Task {n}: parse the ledger and count topic{n % 97}."}) for n in range(tasks))
        self.write("tasks.jsonl", "\n".join(rows))
        usual = {"providers": {"lab": {"api": "scripted"}}, "agents": {"a": {"model": "lab/m"}}}
        usual |= {"tasks": {"file": "tasks.jsonl"}, "limits": {"max_parallel": 64}}
        self.write("s.yaml", json.dumps(usual | keys))

    def environment(self) -> dict[str, str]:
        return os.environ | {"TROUPE_HOME": str(self.folder / "home")}

    def troupe(self, *arguments: str, until: bytes | None = None) -> Cost:
        return self.time(str(self.program), *arguments, until=until)

    def time(self, *argv: str, until: bytes | None = None) -> Cost:
        """With `until`, the wall time is to the first output that holds it, and the program is stopped there."""
        started = time.perf_counter()
        # GNU time reads the peak, because a child forked from Python starts at Python's own.
        child = subprocess.Popen(
            ["/usr/bin/time", "-qf%M", "-o", "peak", *argv],
            cwd=self.folder,
            env=self.environment(),
            stdout=subprocess.PIPE if until is not None else subprocess.DEVNULL,
            stderr=subprocess.STDOUT if until is not None else (self.folder / "log").open("w"),
        )
        first = None
        if child.stdout and until is not None:
            next(line for line in child.stdout if until in line)
            first = time.perf_counter() - started
            subprocess.run(["pkill", "-KILL", "-P", str(child.pid)], check=False)
        _, status, usage = os.wait4(child.pid, 0)
        if status and first is None:
            raise SystemExit(f"{argv} failed:\n{(self.folder / 'log').read_text()[-2000:]}")
        peak = int((self.folder / "peak").read_text().split()[-1]) / 1024
        return Cost(first or time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak)
