// A session's folders, each read when it is opened.

import { signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { useAnswer } from "../host/hooks";
import { route, sessionHref } from "../route";
import { visible } from "../ui/text";

/** Goes up whenever the open session's files may have changed. */
export const fileChanges = signal(0);

interface Place {
  session: string;
  path: string;
}

export function Tree({ session, path }: Place) {
  const { value, error } = useAnswer("troupe/files", { session, op: "list", path: path || "." }, fileChanges.value);
  const { path: open, inspect } = route.value.query;
  return (
    <div class="tree">
      {(error ?? value?.entries?.length === 0) && <small>{error ?? "No files"}</small>}
      {value?.entries?.map(({ name, isFolder }) =>
        isFolder ? (
          <Folder key={name} session={session} path={`${path}${name}/`} name={name} />
        ) : (
          <a
            key={name}
            href={sessionHref(session, "files", { path: path + name, inspect })}
            aria-current={open === path + name && "page"}
          >
            <span title={visible(name)}>{visible(name)}</span>
          </a>
        ),
      )}
    </div>
  );
}

function Folder({ name, ...place }: Place & { name: string }) {
  const [isOpen, setOpen] = useState(false);
  const holdsOpenFile = route.value.query.path?.startsWith(place.path);
  useEffect(() => void (holdsOpenFile && setOpen(true)), [holdsOpenFile]);
  return (
    <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{visible(name)}</summary>
      {isOpen && <Tree {...place} />}
    </details>
  );
}
