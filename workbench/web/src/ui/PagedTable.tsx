// One page of a list that the host gives by cursor, and the way to its other pages.

import type { ComponentChildren } from "preact";
import { adjusted, route } from "../route";

type Columns<T> = Record<string, (item: T) => ComponentChildren>;

interface Props<T> {
  items: T[];
  next?: string;
  keyOf: (item: T) => string;
  columns: Columns<T>;
  /** The columns that follow, aligned to the right. */
  numbers: Columns<T>;
  /** What to show if the whole list is empty. */
  children: ComponentChildren;
}

export function PagedTable<T>({ items, next, keyOf, columns, numbers, children }: Props<T>) {
  const { cursor } = route.value.query;
  if (items.length === 0 && !next && !cursor) return <>{children}</>;
  const all = Object.entries({ ...columns, ...numbers }).map(([name, cell]) => ({
    name,
    cell,
    kind: name in numbers ? "number" : "",
  }));
  return (
    <>
      <table class="table">
        <thead>
          <tr>
            {all.map(({ name, kind }) => (
              <th class={kind}>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {items.map((item) => (
            <tr key={keyOf(item)}>
              {all.map(({ cell, kind }) => (
                <td class={kind}>{cell(item)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      <nav class="row pager" aria-label="Pages">
        {cursor && <a href={adjusted({ cursor: undefined })}>← Newest</a>}
        {next && <a href={adjusted({ cursor: next })}>Older →</a>}
      </nav>
    </>
  );
}
