// The way between the pages of a list that the host gives by cursor.

import { adjusted, route } from "../route";

export const Pager = ({ next }: { next?: string }) => (
  <nav class="row pager" aria-label="Pages">
    {route.value.query.cursor && <a href={adjusted({ cursor: undefined })}>← Newest</a>}
    {next && <a href={adjusted({ cursor: next })}>Older →</a>}
  </nav>
);
