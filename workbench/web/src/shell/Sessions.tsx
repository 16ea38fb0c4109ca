// All chats and trials, to search and to filter.

import { dollars } from "#report/numbers.js";
import { sessionChanges } from "../host/connection";
import { runChanges, useAnswer } from "../host/hooks";
import { adjust, route, sessionHref } from "../route";
import { Await, Chip, Empty, Header, Search, Select, Status } from "../ui/controls";
import { Pager } from "../ui/Pager";
import { ago } from "../ui/text";

export function Sessions() {
  const { search, kind, status, cursor } = route.value.query;
  const troupe = { all: true, search, status, chats: kind ? kind === "chats" : undefined };
  const sessions = useAnswer("listSessions", { cursor, _meta: { troupe } }, sessionChanges.value + runChanges.value);
  const filter = (name: string) => (value: string) => adjust({ [name]: value, cursor: undefined });
  return (
    <>
      <Header title="Sessions">
        <Search label="Search sessions" value={search} search={filter("search")} />
        <Select
          label="Kind"
          value={kind ?? ""}
          options={[
            ["", "Chats and trials"],
            ["chats", "Chats"],
            ["trials", "Trials"],
          ]}
          choose={filter("kind")}
        />
        <Select
          label="Status"
          value={status ?? ""}
          options={[["", "Any status"], "running", "waiting", "completed", "errored", "paused"]}
          choose={filter("status")}
        />
      </Header>
      <div class="page">
        <Await for={sessions}>
          {({ items, nextCursor }) =>
            items.length === 0 ? (
              <Empty title={search || kind || status ? "No session matches" : "No sessions yet"}>
                <a href="#/compose">Compose a session</a>
              </Empty>
            ) : (
              <>
                <table class="table">
                  <thead>
                    <tr>
                      <th>Session</th>
                      <th>Status</th>
                      <th>Team</th>
                      <th>Project</th>
                      <th class="number">Cost</th>
                      <th class="number">Changed</th>
                    </tr>
                  </thead>
                  <tbody>
                    {items.map(({ resource, title, provider, project, modifiedAt, _meta: { troupe } }) => (
                      <tr key={resource}>
                        <td>
                          <a href={sessionHref(resource)}>{title}</a> {troupe.isFork && <Chip>fork</Chip>}
                        </td>
                        <td>
                          <Status of={troupe.trial.status} />
                        </td>
                        <td>{provider}</td>
                        <td>{project.displayName}</td>
                        <td class="number">{dollars(troupe.trial.dollars)}</td>
                        <td class="number">{ago(modifiedAt)}</td>
                      </tr>
                    ))}
                  </tbody>
                </table>
                <Pager next={nextCursor} />
              </>
            )
          }
        </Await>
      </div>
    </>
  );
}
