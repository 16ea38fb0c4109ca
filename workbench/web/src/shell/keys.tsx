// The views that have a key of their own, and the list of all keys.

import { useEffect } from "preact/hooks";
import { go, href } from "../route";
import { Facts } from "../ui/controls";
import { openDialog } from "../ui/dialog";

export const PLACES = [
  { key: "n", path: "compose", label: "New session", icon: "M8 3v10M3 8h10" },
  { key: "r", path: "runs", label: "Runs", icon: "M2.5 2.5h11v11h-11zM2.5 8h11M8 2.5v11" },
  { key: "s", path: "sessions", label: "Sessions", icon: "M2.5 3h11v8h-6l-3 2.5V11h-2z" },
  { key: "i", path: "inbox", label: "Inbox", icon: "M2 9l2-6h8l2 6v4H2zM2 9h4l1 1.5h2L10 9h4" },
  { key: "t", path: "toolchain", label: "Toolchain", icon: "M2 5h12M2 11h12M5.5 3v4M10.5 9v4" },
];

export function showKeys() {
  const keys = {
    ...Object.fromEntries(PLACES.map(({ key, label }) => [label, `g ${key}`])),
    "Search, or write a message": "/",
    "Send; add a line": "Enter; Shift-Enter",
    "Leave the message": "Esc",
    "Move in the grid; open; compare": "Arrows; Enter; Space",
    "Step through a replay": "← →",
    "Copy; paste in the terminal": "Ctrl-Shift-C; Ctrl-Shift-V",
    "Leave the terminal": "Shift-Esc",
    "This list": "?",
  };
  openDialog({
    title: "Keys",
    body: <Facts of={Object.fromEntries(Object.entries(keys).map(([what, key]) => [what, <kbd>{key}</kbd>]))} />,
  });
}

export function useShortcuts() {
  useEffect(() => {
    let previous = "";
    const press = (event: KeyboardEvent) => {
      if (
        event.ctrlKey ||
        event.metaKey ||
        event.altKey ||
        (event.target as Element).closest("input, textarea, select, dialog")
      )
        return;
      const place = previous === "g" && PLACES.find(({ key }) => key === event.key);
      previous = event.key;
      if (place) go(href([place.path]));
      if (event.key === "?") showKeys();
      if (event.key !== "/") return;
      event.preventDefault();
      [...document.querySelectorAll<HTMLElement>("main [type=search], main .draft textarea")]
        .find((field) => !field.closest("[inert]"))
        ?.focus();
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, []);
}
