// The message being written. It stays in the browser until it is sent, and until the host has taken it.

import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { dispatch, link } from "../host/connection";
import type { Chat } from "../host/protocol";
import { Button } from "../ui/controls";
import { useKeptText } from "../ui/kept";
import { complain } from "../ui/toasts";
import { chosen, dropped, embed, withinLimits, type Attached } from "./attachments";

/** A longer paste is a log, and is attached. */
const LONGEST_PASTE = 4000;
const keptFiles = new Map<string, Attached[]>();

export function Draft({ chat: { resource, activeTurn } }: { chat: Chat }) {
  const [text, write] = useKeptText(resource);
  const [files, setFiles] = useState(keptFiles.get(resource) ?? []);
  const [isSending, setSending] = useState(false);
  const [field, filePicker, folderPicker] = [
    useRef<HTMLTextAreaElement>(null),
    useRef<HTMLInputElement>(null),
    useRef<HTMLInputElement>(null),
  ];
  const keep = (files: Attached[]) => (setFiles(files), keptFiles.set(resource, files));
  const attach = (more: Attached[] | Promise<Attached[]>) =>
    void Promise.resolve(more)
      .then((more) => keep(withinLimits([...(keptFiles.get(resource) ?? []), ...more])))
      .catch(complain);
  useEffect(() => {
    const drop = (event: DragEvent) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      if (event.type === "drop") attach(dropped(event.dataTransfer));
    };
    const listening = new AbortController();
    for (const type of ["dragover", "drop"] as const) addEventListener(type, drop, listening);
    field.current?.focus();
    return () => listening.abort();
  }, []);
  const paste = (event: ClipboardEvent) => {
    const [pasted, words] = [
      chosen(event.clipboardData?.files ?? null),
      event.clipboardData?.getData("text/plain") ?? "",
    ];
    if (pasted.length === 0 && words.length > LONGEST_PASTE)
      pasted.push({ label: `pasted-${files.length + 1}.log`, file: new Blob([words], { type: "text/plain" }) });
    if (pasted.length === 0) return;
    event.preventDefault();
    attach(pasted);
  };
  const canSend = !!text.trim() && !activeTurn && !isSending && link.value === "open";
  const send = async () => {
    if (!canSend) return;
    setSending(true);
    field.current?.focus();
    try {
      const message = { text, origin: { kind: "user" }, attachments: await Promise.all(files.map(embed)) };
      await dispatch(resource, {
        type: "chat/turnStarted",
        turnId: crypto.randomUUID(),
        startedAt: new Date().toISOString(),
        message,
      });
      write("");
      keep([]);
    } finally {
      setSending(false);
    }
  };
  const press = (event: KeyboardEvent) => {
    if (event.key === "Escape" && !event.isComposing) document.querySelector("main")?.focus();
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send().catch(complain);
  };
  const pick = ({ currentTarget: picker }: { currentTarget: HTMLInputElement }) => (
    attach(chosen(picker.files)),
    (picker.value = "")
  );
  return (
    <div class="draft">
      {files.length > 0 && (
        <div class="row attached">
          {files.map((file) => (
            <Attachment key={file} {...file} remove={() => keep(files.filter((other) => other !== file))} />
          ))}
        </div>
      )}
      <textarea
        ref={field}
        aria-label="Message"
        placeholder="Write to the team. Start with ! to run a command."
        rows={2}
        value={text}
        readOnly={isSending}
        onInput={(event) => write(event.currentTarget.value)}
        onKeyDown={press}
        onPaste={paste}
      />
      <div class="row">
        <input ref={filePicker} type="file" multiple hidden onChange={pick} />
        <input ref={folderPicker} type="file" {...{ webkitdirectory: true }} hidden onChange={pick} />
        <Button class="plain" act={() => filePicker.current?.click()}>
          Attach files
        </Button>
        <Button class="plain" act={() => folderPicker.current?.click()}>
          Attach a folder
        </Button>
        <span class="grow" />
        {activeTurn ? (
          <Button
            key="stop"
            act={() => dispatch(resource, { type: "chat/turnCancelled", turnId: activeTurn.id, duration: 0 })}
          >
            Stop
          </Button>
        ) : (
          <Button key="send" class="primary" disabled={!canSend} act={send}>
            Send
          </Button>
        )}
      </div>
    </div>
  );
}

function Attachment({ label, file, remove }: Attached & { remove: () => void }) {
  const picture = useMemo(
    () => (/^image\/(png|jpeg|gif|webp)$/.test(file.type) ? URL.createObjectURL(file) : ""),
    [file],
  );
  useEffect(() => () => URL.revokeObjectURL(picture), [picture]);
  return (
    <span class="chip">
      {picture && <img src={picture} alt="" />}
      {label}
      <Button class="plain" aria-label={`Remove ${label}`} act={remove}>
        ×
      </Button>
    </span>
  );
}
