// Navigation, each project's chats, and the open session's files.

import logo from "../icon.svg";
import { link, sessionChanges } from "../host/connection";
import { useAnswer } from "../host/hooks";
import { href, route, sessionHref, sessionUri } from "../route";
import { Button, toneOf } from "../ui/controls";
import { Tree } from "../workspace/Tree";
import { PLACES, showKeys } from "./keys";

const USES_FILES = ["files", "git", "terminal"];
const LINK_WORDS = { connecting: "Connecting", open: "Connected", lost: "Disconnected" };

export function Sidebar({ waiting }: { waiting: number }) {
  const [view, id, tab] = route.value.path;
  const open = view === "sessions" && id ? sessionUri(id) : undefined;
  const chats =
    useAnswer("listSessions", { limit: 30, _meta: { troupe: { chats: true, all: true } } }, sessionChanges.value).value
      ?.items ?? [];
  const projects = new Map(chats.map(({ project }) => [project.uri, project.displayName]));
  return (
    <aside class="sidebar" aria-label="Navigation">
      <div class="brand">
        <img src={logo} alt="" />
        troupe
      </div>
      <nav aria-label="Views">
        {PLACES.map(({ path, label, icon }) => (
          <a href={href([path])} aria-current={path === (view || "runs") && !open && "page"}>
            <svg viewBox="0 0 16 16" aria-hidden>
              <path d={icon} />
            </svg>
            <span>{label}</span>
            {path === "inbox" && waiting > 0 && <b class="count">{waiting}</b>}
          </a>
        ))}
      </nav>
      <div class="scroll">
        {open && (
          <nav aria-label="Workspace">
            <h2>Workspace</h2>
            {/* To list a finished trial's files, the host must first lay them out on disk. */}
            {USES_FILES.includes(tab) || chats.some(({ resource }) => resource === open) ? (
              <Tree key={open} session={open} path="" />
            ) : (
              <a class="browse" href={sessionHref(open, "files")}>
                Browse its files
              </a>
            )}
          </nav>
        )}
        {[...projects].map(([uri, name]) => (
          <nav key={uri} aria-label={`Chats in ${name}`}>
            <h2>Chats in {name}</h2>
            {chats
              .filter(({ project }) => project.uri === uri)
              .map(({ resource, title, _meta: { troupe } }) => (
                <a key={resource} href={sessionHref(resource)} title={title} aria-current={resource === open && "page"}>
                  <i class={`dot ${toneOf(troupe.trial.status)}`} title={troupe.trial.status} />
                  <span>{title}</span>
                  {troupe.isFork && <small>fork</small>}
                </a>
              ))}
          </nav>
        ))}
      </div>
      <footer class="row">
        <span class={`status ${link.value === "open" ? "good" : "warn"}`}>{LINK_WORDS[link.value]}</span>
        <Button class="plain" act={showKeys}>
          Keys <kbd>?</kbd>
        </Button>
      </footer>
    </aside>
  );
}
