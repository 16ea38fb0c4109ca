// One session: its conversation, terminal, changes, files and git in the centre, and the inspector beside them.

import { useEffect, useRef } from "preact/hooks";
import { ask } from "../host/connection";
import type { Inspection } from "../host/extension";
import type { Chat } from "../host/protocol";
import { adjust, go, href, route, sessionHref } from "../route";
import { exportRecord } from "../runs/records";
import { Await, Button, Chip, Empty, Header, Status, Tabs } from "../ui/controls";
import { openDialog } from "../ui/dialog";
import { baseName } from "../ui/text";
import { Changes } from "../workspace/Changes";
import { Files } from "../workspace/Files";
import { Git } from "../workspace/Git";
import { fileChanges } from "../workspace/Tree";
import { Draft } from "./Draft";
import { FlowGraph } from "./FlowGraph";
import { Inspector } from "./Inspector";
import { ReplayBar } from "./ReplayBar";
import type { Row } from "./rows";
import { useSession } from "./state";
import { Terminals } from "./Terminals";
import { Transcript } from "./Transcript";

export const TABS = ["chat", "terminal", "changes", "files", "git"];

export function Session({ uri, tab }: { uri: string; tab: string }) {
  const { title = "Session", chat, rows, inspection } = useSession(uri);
  const [about, { at, inspect }] = [inspection.value, route.value.query];
  const own = about?.session._meta.troupe;
  const shown = at ? rows.slice(0, Math.max(1, +at)) : rows;
  const hasTerminal = useRef(false);
  hasTerminal.current ||= tab === "terminal";
  useEffect(() => void fileChanges.value++, [about?.calls.length, own?.trial.status, tab]);
  const remove = () =>
    openDialog({
      title: "Delete this chat?",
      verb: "Delete",
      isDestructive: true,
      body: <p>Its record and its private copy of the files are deleted for good. Your own folder is left as it is.</p>,
      submit: () => ask("disposeSession", { channel: uri }).then(() => go(href(["sessions"]))),
    });
  return (
    <Await for={chat} whole="session">
      {(chat) => (
        <div class="split">
          <div class="centre">
            <Header title={title} about={about && <Setting about={about} />}>
              <Button
                disabled={rows.length === 0}
                aria-pressed={!!at}
                act={() => go(sessionHref(uri, "chat", { inspect, at: at ? undefined : 1 }))}
              >
                Replay
              </Button>
              <Button disabled={rows.length === 0} act={() => exportRecord({ session: uri }, own?.run ?? "session")}>
                Export
              </Button>
              {own?.isChat && <Button act={remove}>Delete</Button>}
            </Header>
            <Tabs
              label="Parts of the session"
              current={tab}
              tabs={TABS}
              to={(tab) => sessionHref(uri, tab, { inspect, at })}
            />
            <div class="stack">
              <div class="fill" inert={tab !== "chat"}>
                <Conversation uri={uri} chat={chat} rows={shown} about={about} />
                {at ? (
                  <ReplayBar
                    session={uri}
                    chat={chat}
                    at={shown.length}
                    total={rows.length}
                    close={() => adjust({ at: undefined })}
                  />
                ) : (
                  chat.interactivity !== "read-only" && <Draft chat={chat} />
                )}
              </div>
              {hasTerminal.current && (
                <div class="fill" inert={tab !== "terminal"}>
                  <Terminals
                    session={uri}
                    chat={chat.resource}
                    agents={about?.agents ?? []}
                    isShown={tab === "terminal"}
                  />
                </div>
              )}
              {tab === "changes" && (
                <div class="fill">
                  <Await for={inspection}>{(about) => <Changes about={about} />}</Await>
                </div>
              )}
              {tab === "files" && <Files session={uri} />}
              {tab === "git" && <Git session={uri} />}
            </div>
          </div>
          <Inspector inspection={inspection} />
        </div>
      )}
    </Await>
  );
}

function Setting({ about: { session, agents, isInPlace } }: { about: Inspection }) {
  const { run, isChat, isFork, trial } = session._meta.troupe;
  const chips = (label: "mode" | "toolbox") =>
    [...new Set(agents.map((agent) => agent[label]))].map(
      (value) =>
        value && (
          <Chip label={label}>
            {value
              .split(":")
              .map(label === "mode" ? String : baseName)
              .join(":")}
          </Chip>
        ),
    );
  return (
    <>
      <Status of={trial.status} />
      {isChat ? (
        <span>
          {session.project.displayName}, {isInPlace ? "in place" : "a private copy"}
        </span>
      ) : (
        <a href={href(["runs", run])}>{session.provider}</a>
      )}
      {isFork && <Chip>fork</Chip>}
      {chips("mode")}
      {chips("toolbox")}
    </>
  );
}

function Conversation({ uri, chat, rows, about }: { uri: string; chat: Chat; rows: Row[]; about?: Inspection }) {
  const isReplay = !!route.value.query.at;
  return (
    <>
      {about && about.flow.length > 1 && <FlowGraph flow={about.flow} rows={rows} />}
      {rows.length === 0 ? (
        <Empty title="Nothing has been said yet">
          <p>Write what you want done. Drop or paste files, folders, logs and screenshots to attach them.</p>
        </Empty>
      ) : (
        <Transcript session={uri} chat={chat} rows={rows} reveal={isReplay ? rows.length - 1 : undefined} />
      )}
    </>
  );
}
