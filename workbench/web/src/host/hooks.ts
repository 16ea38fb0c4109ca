// The host's channels and answers, as a component's state.

import { signal } from "@preact/signals";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { ask, link, subscribe } from "./connection";
import type { Answer } from "./extension";
import { ROOT } from "./protocol";

export interface Loaded<T> {
  value?: T;
  error?: string;
  reload?: () => void;
}

const SHORTEST_GAP_MS = 250;

/** Goes up whenever a run has changed. */
export const runChanges = signal(0);
subscribe("troupe-runs://", { snapshot: () => undefined, action: () => runChanges.value++ });
// The host tells of sessions only to those who have the root.
subscribe(ROOT, { snapshot: () => undefined, action: () => undefined });

export function useChannel<State, Action>(
  channel: string | undefined,
  reduce: (state: State, action: Action) => State,
): Loaded<State> {
  const [loaded, setLoaded] = useState<Loaded<State> & { channel?: string }>({});
  useEffect(() => {
    if (!channel) return;
    return subscribe<State, Action>(channel, {
      snapshot: (value) => setLoaded({ channel, value }),
      action: (action) => setLoaded(({ value }) => ({ channel, value: value && reduce(value, action) })),
      failure: (error) => setLoaded({ channel, error }),
    });
  }, [channel]);
  return loaded.channel === channel ? loaded : {};
}

/**
 * Asks again when `version` changes, or after a break, and shows the last answer meanwhile. However fast `version`
 * changes, one request is under way at a time, and a slow one is made less often. Without `params` it asks nothing.
 */
export function useAnswer<M extends string>(
  method: M,
  params: object | undefined,
  version?: unknown,
): Loaded<Answer<M>> {
  const key = JSON.stringify(params);
  const [loaded, setLoaded] = useState<Loaded<Answer<M>> & { key?: string }>({});
  const current = useRef<unknown>();
  const reload = useMemo(() => {
    let [isBusy, isStale] = [false, false];
    const load = async () => {
      isStale = isBusy;
      if (isBusy || !params || current.current !== load) return;
      isBusy = true;
      const started = performance.now();
      const outcome = await ask(method, params).then(
        (value) => ({ value }),
        (error: Error) => ({ error: error.message }),
      );
      if (current.current === load) setLoaded({ key, ...outcome });
      await new Promise((wake) =>
        setTimeout(wake, Math.max(SHORTEST_GAP_MS, Math.min(2000, 2 * (performance.now() - started)))),
      );
      isBusy = false;
      if (isStale) void load();
    };
    return (current.current = load);
  }, [key]);
  const isOpen = link.value === "open";
  useEffect(() => void (isOpen && reload()), [reload, version, isOpen]);
  useEffect(() => () => (current.current = undefined), []);
  return { ...(loaded.key === key && loaded), reload };
}

/** The last value that there was, so that a view does not blink while the next one loads. */
export function useLatest<T>(loaded: Loaded<T>): Loaded<T> {
  const latest = useRef<T>();
  return { ...loaded, value: (latest.current = loaded.error ? undefined : (loaded.value ?? latest.current)) };
}
