// A session's terminals: a shell, and each build of each of its CLIs. They live in the host, and outlast the page.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { ask } from "../host/connection";
import type { Agent } from "../host/extension";
import { useChannel } from "../host/hooks";
import { ROOT } from "../host/protocol";
import { reduceRoot } from "../host/reducers";
import { adjust, route, sessionUri } from "../route";
import { Button, Problem, Select, Status } from "../ui/controls";
import type { Screen } from "./screen";

interface Program {
  id: string;
  label: string;
  agent?: string;
  development?: boolean;
}

function programsOf(agents: Agent[]): Program[] {
  const builds = agents
    .filter(({ cli }) => cli)
    .flatMap(({ name, cli, hasDevelopmentBuild }) => [
      { id: `installed-${name}`, label: `${name}: installed ${cli}`, agent: name },
      ...(hasDevelopmentBuild
        ? [{ id: `development-${name}`, label: `${name}: development ${cli}`, agent: name, development: true }]
        : []),
    ]);
  return [{ id: "shell", label: "Shell" }, ...builds];
}

export function Terminals({
  session,
  chat,
  agents,
  isShown,
}: {
  session: string;
  chat: string;
  agents: Agent[];
  isShown: boolean;
}) {
  const programs = programsOf(agents);
  const wanted = useRef("shell");
  wanted.current = route.value.query.program ?? wanted.current;
  const { id, agent, development } = programs.find(({ id }) => id === wanted.current) ?? programs[0];
  const channel = `ahp-terminal:/${session.replace(sessionUri(""), "")}-${id}`;
  const root = useChannel(ROOT, reduceRoot).value;
  const status = root?.terminals?.find(({ resource }) => resource === channel)?.lifecycle.status;
  const holder = useRef<HTMLDivElement>(null);
  const [screen, setScreen] = useState<Screen>();
  const [error, setError] = useState("");
  const [starts, setStarts] = useState(0);
  const close = () => ask("disposeTerminal", { channel });
  const start = async () => {
    setError("");
    if (status) await close();
    await ask("createTerminal", {
      channel,
      claim: { kind: "session", session, chat },
      _meta: { troupe: { agent, development } },
    }).catch((error: Error) => setError(error.message));
    setStarts((starts) => starts + 1);
  };
  useEffect(() => void (root && !status ? start() : setError("")), [channel, !root]);
  useEffect(() => {
    if (!status) return;
    let [isWanted, opened] = [true, undefined as Screen | undefined];
    // xterm.js is most of the page's weight, so it loads when it is first needed.
    import("./screen").then(
      ({ Screen }) => isWanted && holder.current && setScreen((opened = new Screen(holder.current, channel))),
      (error: Error) => setError(error.message),
    );
    return () => {
      isWanted = false;
      opened?.close();
      setScreen(undefined);
    };
  }, [channel, !status, starts]);
  useLayoutEffect(() => void (isShown && screen?.focus()), [isShown, screen]);
  const isRunning = status === "running";
  return (
    <>
      <div class="row toolbar">
        <Select
          label="Program"
          value={id}
          options={programs.map(({ id, label }) => [id, label])}
          choose={(program) => adjust({ program })}
        />
        <Status of={status ?? "closed"} />
        <span class="grow" />
        <Button disabled={!isRunning} act={() => screen?.interrupt()}>
          Ctrl-C
        </Button>
        <Button disabled={!status} act={() => screen?.clear()}>
          Clear
        </Button>
        <Button disabled={!status} act={() => screen?.copy()}>
          Copy
        </Button>
        <Button disabled={!isRunning} act={() => screen?.paste()}>
          Paste
        </Button>
        {isRunning ? (
          <Button key="end" act={close}>
            End
          </Button>
        ) : (
          <Button key="start" class="primary" act={start}>
            Start
          </Button>
        )}
      </div>
      {error && <Problem>{error}</Problem>}
      <div class="screen">
        <div ref={holder} />
      </div>
    </>
  );
}
