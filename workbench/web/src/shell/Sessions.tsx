// All chats and trials, to search and to filter.

import { dollars } from "#report/numbers.js";
import { sessionChanges } from "../host/connection";
import { runChanges, useAnswer } from "../host/hooks";
import { adjust, route, sessionHref } from "../route";
import { Await, Chip, Empty, Header, Search, Select, Status } from "../ui/controls";
import { PagedTable } from "../ui/PagedTable";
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
          {({ items, nextCursor }) => (
            <PagedTable
              items={items}
              next={nextCursor}
              keyOf={({ resource }) => resource}
              columns={{
                Session: ({ resource, title, _meta }) => (
                  <>
                    <a href={sessionHref(resource)}>{title}</a> {_meta.troupe.isFork && <Chip>fork</Chip>}
                  </>
                ),
                Status: ({ _meta }) => <Status of={_meta.troupe.trial.status} />,
                Team: ({ provider }) => provider,
                Project: ({ project }) => project.displayName,
              }}
              numbers={{
                Cost: ({ _meta }) => dollars(_meta.troupe.trial.dollars),
                Changed: ({ modifiedAt }) => ago(modifiedAt),
              }}
            >
              <Empty title={search || kind || status ? "No session matches" : "No sessions yet"}>
                <a href="#/compose">Compose a session</a>
              </Empty>
            </PagedTable>
          )}
        </Await>
      </div>
    </>
  );
}
