// Searches a session's files, and shows one of them.

import { whole } from "#report/numbers.js";
import type { Answers } from "../host/extension";
import { useAnswer } from "../host/hooks";
import { adjusted, go, route } from "../route";
import { Await, Button, Empty, Search } from "../ui/controls";
import { baseName, download, visible } from "../ui/text";
import { VirtualList } from "../ui/VirtualList";
import { fileChanges } from "./Tree";

const LONGEST_LINE = 5000;

export function Files({ session }: { session: string }) {
  const { path, search, line } = route.value.query;
  const wish = path ? { op: "read", path } : search ? { op: "search", pattern: search } : undefined;
  const answer = useAnswer("troupe/files", wish && { session, ...wish }, fileChanges.value);
  const { text = "", base64, size = 0, isCut } = answer.value ?? {};
  // The host replaces bytes that are not UTF-8, and a download would then differ from the file.
  const isAltered = !isCut && text.includes("\ufffd") && new Blob([text]).size !== size;
  const save = () =>
    download(baseName(path ?? ""), base64 ? Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)) : text);
  return (
    <div class="fill">
      <div class="row toolbar">
        <Search
          label="Search the files"
          value={search}
          search={(search) => go(adjusted({ search, path: undefined, line: undefined }))}
        />
        <b class="mono grow">{visible(path ?? "")}</b>
        {path && answer.value && (
          <>
            <small>
              {whole(size)} bytes{isCut && ", of which the first 2 MiB are shown"}
              {isAltered && ", not all UTF-8"}
            </small>
            <Button disabled={isCut || isAltered} act={save}>
              Download
            </Button>
          </>
        )}
      </div>
      {wish ? (
        <Await for={answer}>
          {(found) =>
            path ? (
              <Content key={path} path={path} file={found} line={line ? +line : undefined} />
            ) : (
              <Matches text={text} />
            )
          }
        </Await>
      ) : (
        <Empty title="No file is open">
          <p>Choose one in the workspace tree, or search with a regular expression.</p>
        </Empty>
      )}
    </div>
  );
}

function Content({
  path,
  file: { text = "", base64 },
  line,
}: {
  path: string;
  file: Answers["troupe/files"];
  line?: number;
}) {
  const picture = /\.(png|jpe?g|gif|webp)$/i.exec(path)?.[1];
  if (base64)
    return picture ? (
      <div class="page">
        <img alt={path} src={`data:image/${picture};base64,${base64}`} />
      </div>
    ) : (
      <Empty title="This is a binary file" />
    );
  if (!text) return <Empty title="This file is empty" />;
  const row = (words: string, at: number) => (
    <div class={at + 1 === line ? "line found" : "line"}>
      <i>{at + 1}</i>
      <span>
        {visible(words.slice(0, LONGEST_LINE))}
        {words.length > LONGEST_LINE && "…"}
      </span>
    </div>
  );
  return (
    <VirtualList
      class="source"
      label="File"
      items={text.replace(/\n$/, "").split(/\r?\n/)}
      row={row}
      height={20}
      reveal={line && line - 1}
    />
  );
}

function Matches({ text }: { text: string }) {
  return (
    <div class="page matches">
      {text.split("\n").map((match) => {
        const [, path, line, words] = /^(.+?):(\d+):(.*)$/.exec(match) ?? [];
        return path ? (
          <a href={adjusted({ path, line })}>
            <b>
              {path}:{line}
            </b>
            <span>{visible(words)}</span>
          </a>
        ) : (
          <p class="faint">{match}</p>
        );
      })}
    </div>
  );
}
