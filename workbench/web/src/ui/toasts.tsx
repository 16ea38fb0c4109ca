// Short messages on what has just happened. A failure stays until it is dismissed or its view is left.

import { signal } from "@preact/signals";
import { withCode } from "./text";

interface Toast {
  text: string;
  isFailure?: boolean;
}

const SHOWN_MS = 6000;
const toasts = signal<Toast[]>([]);
const show = (toast: Toast) =>
  (toasts.value = [...toasts.value.filter(({ text }) => text !== toast.text).slice(-2), toast]);
const dismiss = (toast: Toast) => (toasts.value = toasts.value.filter((other) => other !== toast));
addEventListener("hashchange", () => (toasts.value = toasts.value.filter(({ isFailure }) => !isFailure)));

export function tell(text: string) {
  const toast = { text };
  show(toast);
  setTimeout(() => dismiss(toast), SHOWN_MS);
}

export const complain = (error: Error) => void show({ text: error.message, isFailure: true });

export const Toasts = () => (
  <div class="toasts" aria-live="polite">
    {toasts.value.map((toast) => (
      <div class={toast.isFailure ? "toast bad" : "toast"}>
        <span>{withCode(toast.text)}</span>
        <button class="plain" aria-label="Dismiss" onClick={() => dismiss(toast)}>
          ×
        </button>
      </div>
    ))}
  </div>
);
