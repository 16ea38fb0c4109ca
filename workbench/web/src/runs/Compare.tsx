// Two trials, side by side.

import { dollars, duration, rounded, whole } from "#report/numbers.js";
import { sessionHref, sessionUri } from "../route";
import { useSession } from "../session/state";
import { Transcript } from "../session/Transcript";
import { Await, Button, Chip, Header, Status } from "../ui/controls";

export const Compare = ({ ids }: { ids: string[] }) => (
  <>
    <Header title="Two trials">
      <Button act={() => history.back()}>Back</Button>
    </Header>
    <div class="sides">
      {ids.map((id) => (
        <Side key={id} uri={sessionUri(id)} />
      ))}
    </div>
  </>
);

function Side({ uri }: { uri: string }) {
  const { chat, rows, inspection } = useSession(uri);
  const { session, result } = inspection.value ?? {};
  const trial = session?._meta.troupe.trial;
  return (
    <section class="fill">
      {trial && (
        <div class="side-head">
          <div class="row">
            <a href={sessionHref(uri)}>
              <b>{trial.variant}</b> · task {trial.task} · repeat {trial.repeat}
            </a>
            <Status of={trial.status} />
          </div>
          {result && (
            <div class="row">
              {Object.entries(result.scores).map(([grader, score = 0]) => (
                <Chip label={grader}>{rounded(score)}</Chip>
              ))}
              <span class="faint">
                {duration(result.duration_ms)} · {whole(result.input_tokens + result.output_tokens)} tokens ·{" "}
                {dollars(result.cost_usd)}
              </span>
            </div>
          )}
        </div>
      )}
      <Await for={chat}>{(chat) => <Transcript session={uri} chat={chat} rows={rows} reveal={0} />}</Await>
    </section>
  );
}
