// Git on a session's files: status, staging, commits, history, branches and worktrees.

import { command } from "../host/connection";
import { useAnswer } from "../host/hooks";
import { go, route, sessionHref } from "../route";
import { Await, Button, Empty, Field, Problem, Select } from "../ui/controls";
import { openDialog } from "../ui/dialog";
import { Diff } from "../ui/Diff";
import { useKeptText } from "../ui/kept";
import { ago, visible } from "../ui/text";
import { complain, tell } from "../ui/toasts";
import { fileChanges } from "./Tree";

interface Of {
  session: string;
}
interface Entry {
  path: string;
  side: string;
  letter: string;
}

const useGit = (session: string, wish?: object) =>
  useAnswer("troupe/git", wish && { session, ...wish }, fileChanges.value);
const change = (session: string, wish: object) =>
  command("troupe/gitChange", { session, ...wish }).finally(() => fileChanges.value++);
const showing = (session: string, query: Record<string, string>) =>
  sessionHref(session, "git", { inspect: route.value.query.inspect, ...query });

/** Reads `git status --porcelain --branch -z`. */
function parseStatus(text: string) {
  const [head, ...lines] = text.split("\0").filter(Boolean);
  const entries = lines.flatMap(([index, tree], at): Entry[] => {
    const path = lines[at].slice(3);
    if (index === "?") return [{ path, side: "untracked", letter: "U" }];
    return [
      { path, side: "staged", letter: index },
      { path, side: "unstaged", letter: tree },
    ].filter(({ letter }) => letter !== " ");
  });
  return { branch: head.replace(/^## (No commits yet on )?/, "").split("...")[0], entries };
}

export function Git({ session }: Of) {
  const status = useGit(session, { op: "status" });
  if (status.error?.includes("not a git repository"))
    return (
      <Empty title="These files are not in a git repository">
        <a href={sessionHref(session, "changes")}>See what the team has changed</a>
      </Empty>
    );
  return (
    <div class="fill">
      <Await for={status}>
        {({ text }) => {
          const { branch, entries } = parseStatus(text);
          const staged = entries.filter(({ side }) => side === "staged");
          return (
            <>
              <Branches session={session} branch={branch} />
              <div class="git">
                <div class="scroll padded">
                  <Group
                    session={session}
                    title="Changed"
                    verb="Stage"
                    entries={entries.filter(({ side }) => side !== "staged")}
                  />
                  <Group session={session} title="Staged" verb="Unstage" entries={staged} />
                  <Commit session={session} isReady={staged.length > 0} />
                  <History session={session} />
                </div>
                <Shown session={session} entries={entries} />
              </div>
            </>
          );
        }}
      </Await>
    </div>
  );
}

function Branches({ session, branch }: Of & { branch: string }) {
  const names = [
    ...new Set([
      branch,
      ...(useGit(session, { op: "branches" })
        .value?.text.split("\n")
        .filter((name) => /^[^(]/.test(name)) ?? []),
    ]),
  ];
  const create = (op: string, hint: string) => () =>
    openDialog({
      title: `New ${op}`,
      verb: "Create",
      body: (
        <Field label="Name" hint={hint}>
          <input name="name" class="mono" required />
        </Field>
      ),
      submit: ({ name }) => change(session, { op, name }).then(() => tell(`Made the ${op} ${name}.`)),
    });
  const revision = (name: string, label: string, value: string) => (
    <Field label={label}>
      <input name={name} class="mono" required list="revisions" defaultValue={value} />
    </Field>
  );
  const compare = () =>
    openDialog({
      title: "Compare two revisions",
      verb: "Compare",
      body: (
        <>
          {revision("from", "From", "HEAD~1")}
          {revision("to", "To", "HEAD")}
          <datalist id="revisions">
            {names.map((name) => (
              <option value={name} />
            ))}
          </datalist>
        </>
      ),
      submit: async (revisions) => go(showing(session, revisions)),
    });
  return (
    <div class="row toolbar">
      <Select
        label="Branch"
        value={branch}
        options={names}
        choose={(name) => void change(session, { op: "switch", name }).catch(complain)}
      />
      <Button act={create("branch", "It starts here, and is switched to.")}>New branch</Button>
      <Button act={create("worktree", "It is made under .worktrees, on a new branch of the same name.")}>
        New worktree
      </Button>
      <Button act={compare}>Compare</Button>
      <span class="grow" />
      <Button act={() => fileChanges.value++}>Refresh</Button>
    </div>
  );
}

const MOST_LISTED = 500;

function Group({ session, title, verb, entries }: Of & { title: string; verb: string; entries: Entry[] }) {
  const move = (entries: Entry[]) =>
    change(session, { op: verb.toLowerCase(), paths: entries.map(({ path }) => path) });
  const { file, side } = route.value.query;
  return (
    <section aria-label={title}>
      <div class="row">
        <h2 class="grow">{title}</h2>
        {entries.length > 0 && (
          <Button class="plain" act={() => move(entries)}>
            {verb} all
          </Button>
        )}
      </div>
      {entries.length === 0 && <small>Nothing</small>}
      {entries.slice(0, MOST_LISTED).map((entry) => (
        <div class="row item" key={entry.path}>
          <a
            class="grow"
            title={entry.path}
            href={showing(session, { file: entry.path, side: entry.side })}
            aria-current={file === entry.path && side === entry.side && "page"}
          >
            <i class="mono faint">{entry.letter}</i> {visible(entry.path)}
          </a>
          <Button class="plain" aria-label={`${verb} ${entry.path}`} act={() => move([entry])}>
            {verb}
          </Button>
        </div>
      ))}
      {entries.length > MOST_LISTED && <small>and {entries.length - MOST_LISTED} more</small>}
    </section>
  );
}

function Commit({ session, isReady }: Of & { isReady: boolean }) {
  const [message, setMessage] = useKeptText(`${session}/commit`);
  const commit = async () => {
    tell((await change(session, { op: "commit", message })).text.split("\n")[0]);
    setMessage("");
    go(showing(session, { commit: "HEAD" }));
  };
  return (
    <div class="commit">
      <textarea
        aria-label="Commit message"
        placeholder="Commit message"
        rows={2}
        value={message}
        onInput={(event) => setMessage(event.currentTarget.value)}
      />
      <Button class="primary" disabled={!isReady || !message.trim()} act={commit}>
        Commit
      </Button>
    </div>
  );
}

function History({ session }: Of) {
  const commits =
    useGit(session, { op: "log" })
      .value?.text.split("\0")
      .filter(Boolean)
      .map((line) => line.split("\x1f")) ?? [];
  return (
    <section aria-label="History">
      <h2>History</h2>
      {commits.map(([commit, author, time, subject]) => (
        <div class="item" key={commit}>
          <a href={showing(session, { commit })} aria-current={route.value.query.commit === commit && "page"}>
            {subject}
            <br />
            <small>
              {commit.slice(0, 7)} · {author} · {ago(time)}
            </small>
          </a>
        </div>
      ))}
    </section>
  );
}

function Shown({ session, entries }: Of & { entries: Entry[] }) {
  const { file, side, commit, from, to } = route.value.query;
  // A file stays in view when it is staged or unstaged.
  const own = entries.filter(({ path }) => path === file);
  const entry = own.find((entry) => entry.side === side) ?? own.at(0) ?? entries.at(0);
  const wish = commit
    ? { op: "show", commit }
    : from
      ? { op: "compare", from, to }
      : entry && { op: "diff", path: entry.path, side: entry.side };
  const diff = useGit(session, wish);
  if (!wish)
    return (
      <Empty title="Nothing has changed">
        <p>Choose a commit to see what it did.</p>
      </Empty>
    );
  return (
    <div class="page">
      <Await for={diff}>
        {({ text, isCut }) => (
          <>
            {isCut && <Problem>This is the first MiB of a longer diff.</Problem>}
            <Diff patch={text} />
          </>
        )}
      </Await>
    </div>
  );
}
