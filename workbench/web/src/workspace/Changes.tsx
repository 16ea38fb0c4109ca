// All that the team has changed, and the way to make it a branch of the user's repository.

import { command } from "../host/connection";
import type { Inspection } from "../host/extension";
import { sessionHref } from "../route";
import { Button, Empty, Field, Status } from "../ui/controls";
import { openDialog } from "../ui/dialog";
import { Diff } from "../ui/Diff";
import { baseName } from "../ui/text";
import { tell } from "../ui/toasts";

export function Changes({
  about: {
    session: { resource: session, title, _meta },
    diff,
    source,
    isInPlace,
    result,
  },
}: {
  about: Inspection;
}) {
  if (isInPlace)
    return (
      <Empty title="This chat works in your own folder">
        <a href={sessionHref(session, "git")}>See what has changed with git</a>
      </Empty>
    );
  if (!diff)
    return (
      <Empty title="The team has changed nothing">
        <p>Its changes show here after each step that can write.</p>
      </Empty>
    );
  const apply = () =>
    openDialog({
      title: "Apply as a branch",
      verb: "Make the branch",
      body: (
        <>
          <p>
            Makes one commit on a new branch of <code>{source}</code>. Your checkout, your index and your other branches
            stay as they are.
          </p>
          <Field label="Branch">
            <input name="branch" class="mono" required defaultValue={`troupe/${_meta.troupe.trial.id.slice(0, 8)}`} />
          </Field>
          <Field label="Commit message">
            <textarea name="message" required rows={3} defaultValue={title} />
          </Field>
        </>
      ),
      submit: async ({ branch, message }) =>
        tell(
          `Made the branch ${branch} in ${baseName((await command("troupe/apply", { session, branch, message })).repository)}.`,
        ),
    });
  return (
    <>
      <div class="row toolbar">
        {result?.outcome && <Status of={result.outcome} />}
        <span class="faint grow">From the start to the last snapshot</span>
        {source && (
          <Button class="primary" act={apply}>
            Apply as a branch
          </Button>
        )}
      </div>
      <div class="page">
        <Diff patch={diff} open={(path) => sessionHref(session, "files", { path })} />
      </div>
    </>
  );
}
