// Text that is being written, which outlasts a change of view and a reload.

import { useState } from "preact/hooks";

export function useKeptText(key: string) {
  const [text, setText] = useState(sessionStorage.getItem(key) ?? "");
  return [text, (text: string) => (setText(text), sessionStorage.setItem(key, text))] as const;
}
