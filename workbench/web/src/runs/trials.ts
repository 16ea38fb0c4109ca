// A run's trials, kept up to date from its channel.

import { useEffect, useMemo, useState } from "preact/hooks";
import { subscribe } from "../host/connection";
import type { Trial } from "../host/extension";
import { useAnswer, type Loaded } from "../host/hooks";

export interface Table {
  tasks: string[];
  /** By task, and then by variant. */
  cells: Map<string, Map<string, Trial[]>>;
}

/** The run's tasks are read again when its `total` changes. */
export function useTrials(run: string, total?: number): Loaded<Table> {
  const [changed, setChanged] = useState(new Map<string, Trial>());
  useEffect(
    () =>
      subscribe<undefined, { trials: Trial[] }>(`troupe-run:/${run}`, {
        snapshot: () => setChanged(new Map()),
        action: ({ trials }) =>
          setChanged((known) => new Map([...known, ...trials.map((trial) => [trial.id, trial] as const)])),
      }),
    [run],
  );
  const { value: listed, error, reload } = useAnswer("troupe/run", { run, trials: true });
  useEffect(() => void (listed && listed.run.total !== total && reload?.()), [total, listed?.run.total]);
  const value = useMemo(() => {
    if (!listed) return undefined;
    const cells: Table["cells"] = new Map(listed.tasks?.map((task) => [task, new Map()]));
    for (const trial of [...(listed.trials ?? []).filter(({ id }) => !changed.has(id)), ...changed.values()]) {
      const row = cells.get(trial.task) ?? new Map<string, Trial[]>();
      cells.set(trial.task, row.set(trial.variant, [...(row.get(trial.variant) ?? []), trial]));
    }
    return { tasks: [...cells.keys()], cells };
  }, [listed, changed]);
  return { value, error, reload };
}
