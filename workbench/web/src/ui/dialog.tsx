// One modal form at a time. It stays open, with what was typed, if what it does fails.

import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Field, Problem } from "./controls";

interface Form {
  title: string;
  body: ComponentChildren;
  /** Without one, the dialog only informs. */
  verb?: string;
  isDestructive?: boolean;
  submit?: (values: Record<string, string>) => Promise<unknown>;
}

const shown = signal<Form | undefined>(undefined);
// A dialog acts on the view that opened it, so Back and Forward close it.
addEventListener("hashchange", () => (shown.value = undefined));

export const openDialog = (form: Form) => void (shown.value = form);
export const Dialogs = () => (shown.value ? <Dialog key={shown.value} form={shown.value} /> : null);

function Dialog({ form }: { form: Form }) {
  const { title, body, verb, isDestructive, submit } = form;
  const dialog = useRef<HTMLDialogElement>(null);
  const [{ isBusy, error }, setProgress] = useState<{ isBusy?: boolean; error?: string }>({});
  const close = () => dialog.current?.close();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const send = (event: SubmitEvent) => {
    event.preventDefault();
    if (isBusy) return;
    setProgress({ isBusy: true });
    const values = Object.fromEntries(new FormData(event.target as HTMLFormElement)) as Record<string, string>;
    submit?.(values).then(close, (error: Error) => setProgress({ error: error.message }));
  };
  return (
    <dialog ref={dialog} aria-label={title} onClose={() => shown.value === form && (shown.value = undefined)}>
      <form onSubmit={send}>
        <h2>{title}</h2>
        {body}
        {error && <Problem>{error}</Problem>}
        <footer class="row">
          <button type="button" onClick={close}>
            Close
          </button>
          {verb && (
            <button class={isDestructive ? "danger" : "primary"} aria-busy={isBusy}>
              {verb}
            </button>
          )}
        </footer>
      </form>
    </dialog>
  );
}

export const SettingsField = ({ example }: { example: string }) => (
  <Field label="Settings" hint="One KEY=VALUE on each line, as for --set.">
    <textarea name="sets" rows={3} class="mono" placeholder={example} />
  </Field>
);

export const settingsOf = (text: string) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
