// All that waits for a person, across every run and chat.

import { count } from "#report/numbers.js";
import type { Answers } from "../host/extension";
import type { Loaded } from "../host/hooks";
import { sessionHref } from "../route";
import { Approval, Inquiry } from "../session/requests";
import { Await, Empty, Header } from "../ui/controls";
import { ago } from "../ui/text";

export type Waiting = Answers["troupe/inbox"];

export function Inbox({ inbox }: { inbox: Loaded<Waiting> }) {
  const total = inbox.value?.total;
  return (
    <>
      <Header title="Inbox" about={total ? `${count(total, "session")} waiting for you` : undefined} />
      <div class="page narrow">
        <Await for={inbox}>
          {({ items }) =>
            items.length === 0 ? (
              <Empty title="Nothing waits for you">
                <p>Approvals and questions from every run and chat come here.</p>
              </Empty>
            ) : (
              items.map(({ session, requests }) => (
                <section key={session.resource} class="waiting">
                  <div class="row">
                    <a href={sessionHref(session.resource)}>{session.title}</a>
                    <span class="faint">
                      {session.provider} · {session.project.displayName} · {ago(session.modifiedAt)}
                    </span>
                  </div>
                  {requests.map((request) =>
                    request.kind === "chatInput" ? (
                      <Inquiry key={request.id} chat={request.chat} question={request.request} />
                    ) : (
                      <Approval key={request.id} chat={request.chat} turnId={request.turnId} call={request.toolCall} />
                    ),
                  )}
                </section>
              ))
            )
          }
        </Await>
      </div>
    </>
  );
}
