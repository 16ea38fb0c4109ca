"""The benchmarks. Each is run at its size and at ten times that, and yields (what, units of work, cost)."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from lab import Cost, Lab
from server import model

Results = Iterator[tuple[str, int, Cost]]
CASES: dict[str, tuple[int, Callable[[Lab, int], Results]]] = {}
RUN = ("run", "s.yaml")


def case(size: int) -> Callable:
    return lambda function: CASES.setdefault(function.__name__, (size, function))


def served(url: str, api: str = "openai-chat") -> dict:
    return {"lab": {"api": api, "base_url": url}}


@case(1000)
def apis(lab: Lab, calls: int) -> Results:
    for api in ("openai-chat", "openai-responses", "anthropic"):
        with model() as url:
            lab.scenario(calls, providers=served(url, api))
            yield f"{api} call", calls, lab.troupe(*RUN)


@case(200)
def trickle(lab: Lab, tokens: int) -> Results:
    with model(tokens, trickle=True) as url:
        lab.scenario(16, providers=served(url))
        yield "token", 16 * tokens, lab.troupe(*RUN)


@case(100)
def commands(lab: Lab, count: int) -> Results:
    calls = [{"tool": "run_command", "args": {"argv": ["true"]}}] * count
    providers = {"lab": {"api": "scripted", "script": {"m": [*calls, "done"]}}}
    agents = {"a": {"model": "lab/m", "tools": ["run_command"]}}
    lab.scenario(1, providers=providers, agents=agents, limits={"max_turns": count + 1})
    yield "sandboxed command", count, lab.troupe(*RUN)
    yield "bare spawn", count, lab.time("sh", "-c", f"for n in $(seq {count}); do /bin/true; done")


@case(2000)
def workspace(lab: Lab, files: int) -> Results:
    for n in range(files):
        lab.write(f"repo/src/{n % 40}/{n % 23}/file{n}.py", f"value = {n}\n" * 150)
    script = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm all"
    subprocess.run(script, shell=True, cwd=lab.folder / "repo", check=True)
    flow = {"first": "a"} | {f"edit{n}": {"run": ["touch", f"new{n}"]} for n in range(3)}
    lab.scenario(8, workspace={"git": "repo"}, flow=flow)
    yield "trial with three snapshots", 8, lab.troupe(*RUN)
    copy = "for n in $(seq 8); do cp -r repo/src copy$n && rm -r copy$n; done"
    yield "cp -r and rm -r", 8, lab.time("sh", "-c", copy)


@case(5)
def debate(lab: Lab, copies: int) -> Results:
    flow = {"debate": {"agent": "a", "copies": copies, "rounds": 3}}
    with model() as url:
        lab.scenario(20, providers=served(url), flow=flow, limits={"max_turns": 3 * copies})
        yield "call", 20 * copies * 3, lab.troupe(*RUN)


@case(100)
def sparks(lab: Lab, count: int) -> Results:
    for n in range(count):
        header = f"name: s{n}\ndescription: Use when a request is about topic{n} or its neighbour subject{n}."
        lab.write(f"sparks/s{n}/SKILL.md", f"---\n{header}\n---\n" + "Some guidance.\n" * 40)
    lab.scenario(2000, agents={"a": {"model": "lab/m", "select_sparks": True}})
    yield "trial", 2000, lab.troupe(*RUN)


def matrix(lab: Lab, tasks: int, **keys: object) -> None:
    variants = {"a.instructions": [f"Style {n}." for n in range(4)]}
    graders = {"even": {"regex": "Task [0-9]*[02468]:"}}
    flow = {"plan": "a", "execute": "a"}
    lab.scenario(tasks, variants=variants, graders=graders, flow=flow, **keys)


@case(10_000)
def views(lab: Lab, trials: int) -> Results:
    matrix(lab, trials // 4)
    yield "run", trials, lab.troupe(*RUN)
    for command in ("show --summary", "ls", "report", "export", "compare latest latest", "resume", "replay"):
        yield command, trials, lab.troupe(*command.split())
    for command in ("show", "export", "export --format csv"):
        yield f"{command}, first line", 1, lab.troupe(*command.split(), until=b"")
    yield "fork", 1, lab.troupe("fork", "--task", "7", "--variant", "a.instructions=Style 1.", "--at", "execute")


@case(10_000)
def resume(lab: Lab, trials: int) -> Results:
    """The run is killed with a tenth of its work left."""
    matrix(lab, trials // 4)
    lab.troupe(*RUN)
    journal = next((lab.folder / "home/runs").glob("*/journal"))
    with journal.open("r+b") as file:
        file.truncate(journal.stat().st_size * 9 // 10)
    yield "to its first work", 1, lab.troupe("resume", until=b"Run ")


@case(100_000)
def scale(lab: Lab, trials: int) -> Results:
    for count in (10_000, trials) if trials == 100_000 else (trials,):
        lab.scenario(count, graders={"said": {"contains": "ledger"}})
        yield f"trial, of {count} tasks", count, lab.troupe(*RUN)


@case(10)
def terminal(lab: Lab, megabytes: int) -> Results:
    flood = ["sh", "-c", f"yes 'a line of output that floods the screen' | head -c {megabytes}000000"]
    lab.scenario(1, flow={"first": "a", "flood": {"terminal": flood}})
    yield "megabyte", megabytes, lab.troupe(*RUN)


@case(100)
def descriptors(lab: Lab, parallel: int) -> Results:
    """Far more trials at once than the process may have files."""
    with model(latency=0.02) as url:
        flow = {"ask": "a", "check": {"run": ["true"]}}
        lab.scenario(parallel, providers=served(url), flow=flow, limits={"max_parallel": parallel})
        yield "trial, with 256 files", parallel, lab.time("prlimit", "--nofile=256", str(lab.program), *RUN)


@case(40)
def embedded(lab: Lab, tokens: int) -> Results:
    """Against llama.cpp on the same 16-bit weights, as `.ci/install-peers` leaves them. Loading is left out."""
    peers = Path(os.environ.get("TROUPE_TEST_PEERS", Path.home() / ".cache/troupe-ci"))
    agents = {"a": {"model": "local/HuggingFaceTB/SmolLM2-135M-Instruct", "max_output_tokens": tokens}}
    lab.scenario(1, agents=agents, flow={"count": {"agent": "a", "prompt": "List the numbers from 1 to 1000."}})
    cost = lab.troupe(*RUN)
    trial = json.loads(subprocess.check_output([lab.program, "export"], env=lab.environment()))
    yield "token", trial["output_tokens"], Cost(trial["duration_ms"] / 1000, cost.cpu_s, cost.peak_mb)
    bench = [peers / "llama/bin/llama-bench", "-m", peers / "models/smol.gguf", "-t", str(os.cpu_count())]
    [result] = json.loads(subprocess.check_output([*bench, *f"-p 0 -r 1 -o json -n {trial['output_tokens']}".split()]))
    yield "token of llama.cpp", trial["output_tokens"], Cost(result["avg_ns"] / 1e9, float("nan"), float("nan"))
