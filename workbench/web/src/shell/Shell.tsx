// The frame: navigation on the left, the view that the address names, and what is said over all views.

import { useEffect, useErrorBoundary, useState } from "preact/hooks";
import { Compose } from "../compose/Compose";
import { connect, link, sessionChanges } from "../host/connection";
import { runChanges, useAnswer, type Loaded } from "../host/hooks";
import { route, sessionUri } from "../route";
import { Compare } from "../runs/Compare";
import { Run } from "../runs/Run";
import { Runs } from "../runs/Runs";
import { Session, TABS } from "../session/Session";
import { Button, Empty, type Children } from "../ui/controls";
import { Dialogs } from "../ui/dialog";
import { Toasts } from "../ui/toasts";
import { Inbox, type Waiting } from "./Inbox";
import { useShortcuts } from "./keys";
import { Sessions } from "./Sessions";
import { Sidebar } from "./Sidebar";
import { Toolchain } from "./Toolchain";

export function Shell() {
  const inbox = useAnswer("troupe/inbox", {}, runChanges.value + sessionChanges.value);
  const [isMenuOpen, setMenuOpen] = useState(false);
  const { path } = route.value;
  useShortcuts();
  useEffect(() => setMenuOpen(false), [route.value]);
  return (
    <div class={isMenuOpen ? "shell menu-open" : "shell"}>
      <Button class="skip" act={() => document.querySelector("main")?.focus()}>
        Skip to the view
      </Button>
      <Button class="menu plain" aria-expanded={isMenuOpen} act={() => setMenuOpen(!isMenuOpen)}>
        ☰ Menu
      </Button>
      <Sidebar waiting={inbox.value?.total ?? 0} />
      <main tabIndex={-1}>
        {link.value === "lost" && (
          <div class="lost" role="alert">
            <span>
              <b>The host is out of reach.</b> Reconnecting. If it has stopped, run <code>troupe serve</code>. Drafts
              are kept.
            </span>
            <Button act={connect}>Try now</Button>
          </div>
        )}
        <Guard key={path.slice(0, 2).join("/")}>{view(path, inbox)}</Guard>
      </main>
      <Dialogs />
      <Toasts />
    </div>
  );
}

function view([name, first, second]: string[], inbox: Loaded<Waiting>) {
  switch (name) {
    case "":
    case "runs":
      return first ? <Run run={first} tab={second === "scores" ? second : "trials"} /> : <Runs />;
    case "sessions":
      return first ? <Session uri={sessionUri(first)} tab={TABS.includes(second) ? second : "chat"} /> : <Sessions />;
    case "compare":
      return <Compare ids={[first, second]} />;
    case "inbox":
      return <Inbox inbox={inbox} />;
    case "compose":
      return <Compose />;
    case "toolchain":
      return <Toolchain />;
    default:
      return (
        <Empty title="There is no view at this address">
          <a href="#/runs">See the runs</a>
        </Empty>
      );
  }
}

function Guard({ children }: Children) {
  const [error, reset] = useErrorBoundary() as [Error | undefined, () => void];
  return error ? (
    <Empty title="This view could not be drawn">
      <p>{error.message}</p>
      <Button act={reset}>Try again</Button>
    </Empty>
  ) : (
    <>{children}</>
  );
}
