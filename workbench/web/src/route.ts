// The address of each view, which is kept in the URL's fragment.

import { signal } from "@preact/signals";

type Query = Record<string, string | number | undefined>;

function read() {
  const [, path = "", query] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  const decode = (part: string) => new URLSearchParams(`=${part}`).get("") ?? "";
  return {
    path: path.split("/").map(decode),
    query: Object.fromEntries(new URLSearchParams(query)) as Partial<Record<string, string>>,
  };
}

export const route = signal(read());
addEventListener("hashchange", () => (route.value = read()));

export function href(path: string[], query: Query = {}) {
  const given = Object.entries(query).flatMap(([name, value]) =>
    value === undefined || value === "" ? [] : [[name, String(value)]],
  );
  return `#/${path.map(encodeURIComponent).join("/")}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

export const go = (address: string) => void (location.hash = address);

/** This view, with some of its settings changed. */
export const adjusted = (query: Query) => href(route.value.path, { ...route.value.query, ...query });

/** Adds nothing to the browser's history. */
export function adjust(query: Query) {
  history.replaceState(null, "", adjusted(query));
  route.value = read();
}

export const sessionUri = (id: string) => `ahp-session:/${id}`;
export const sessionHref = (uri: string, tab = "chat", query?: Query) =>
  href(["sessions", uri.replace(sessionUri(""), ""), tab], query);
