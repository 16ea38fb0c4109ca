// A list of any length, of which only the rows in view are in the page.

import { elementScroll, observeElementOffset, observeElementRect, Virtualizer } from "@tanstack/virtual-core";
import type { ComponentChildren, JSX } from "preact";
import { useCallback, useLayoutEffect, useRef, useState } from "preact/hooks";

interface Props<T> {
  label: string;
  items: T[];
  row: (item: T, index: number) => ComponentChildren;
  /** Of every row or, with `keyOf`, a first guess at it. */
  height: number;
  /** Makes it a log, whose rows are measured, and which stays at its end as it grows. */
  keyOf?: (item: T) => string;
  head?: ComponentChildren;
  /** A row to bring into view. A log starts at its top for 0, and goes back to its end for any other. */
  reveal?: number;
  /** A log also goes back to its end when this changes. */
  latest?: string;
  /** A list that is drawn again under this name starts where it was left. */
  name?: string;
  onTop?: () => void;
  class?: string;
  onKeyDown?: JSX.KeyboardEventHandler<HTMLDivElement>;
}

const NEAR_TOP = 600;
const places = new Map<string | undefined, { top: number; left: number }>();

/** The browser would glide through a log, and stop at the first row on the way that is measured. */
function jump(event: JSX.TargetedKeyboardEvent<HTMLElement>) {
  const { key, target, currentTarget: log } = event;
  const page = log.clientHeight * 0.9;
  const top = { Home: -log.scrollHeight, End: log.scrollHeight, PageUp: -page, PageDown: page }[key];
  // A field, or a block that scrolls, has its own use for these keys.
  if (!top || !(target as Element).matches(".list, a, button, summary")) return;
  event.preventDefault();
  log.scrollBy({ top });
}

export function VirtualList<T>({
  label,
  items,
  row,
  height,
  keyOf,
  head,
  reveal,
  latest,
  name,
  onTop,
  ...rest
}: Props<T>) {
  const scroller = useRef<HTMLDivElement>(null);
  const [, setDraws] = useState(0);
  const redraw = () => setDraws((draws) => draws + 1);
  const place = useRef({ top: 0, isAtEnd: !!keyOf && reveal !== 0 });
  // The list notes each scroll of its own, so that any other is the reader's.
  const scrollToFn: typeof elementScroll<HTMLDivElement> = (...how) => {
    elementScroll(...how);
    place.current.top = scroller.current?.scrollTop ?? 0;
  };
  // The browser tells of a scroll only in its next frame, and a log that is drawn before then would undo it.
  if (keyOf && scroller.current?.scrollTop !== place.current.top) scroller.current?.dispatchEvent(new Event("scroll"));
  const options = {
    count: items.length,
    overscan: 8,
    initialOffset: places.get(name)?.top ?? 0,
    estimateSize: () => height,
    getItemKey: useCallback((index: number) => keyOf?.(items[index]) ?? index, [items]),
    getScrollElement: () => scroller.current,
    onChange: redraw,
    scrollToFn,
    observeElementRect,
    observeElementOffset,
    ...(keyOf && ({ anchorTo: "end" } as const)),
  };
  const [list] = useState(() => new Virtualizer<HTMLDivElement, HTMLDivElement>(options));
  list.setOptions(options);
  useLayoutEffect(() => list._didMount(), []);
  useLayoutEffect(() => scroller.current?.scrollTo(places.get(name)), []);
  useLayoutEffect(() => {
    const sizes = new ResizeObserver(redraw);
    if (scroller.current) sizes.observe(scroller.current);
    return () => sizes.disconnect();
  }, []);
  useLayoutEffect(() => {
    list._willUpdate();
    if (place.current.isAtEnd) scrollToFn(scroller.current?.scrollHeight ?? 0, {}, list);
  });
  const scrolled = ({
    currentTarget: { scrollTop: top, scrollLeft: left, scrollHeight, clientHeight },
  }: {
    currentTarget: HTMLElement;
  }) => {
    // Rows that grow move the end away too, but only the reader scrolls up.
    const isAtEnd = scrollHeight - top - clientHeight < 4 || (place.current.isAtEnd && top >= place.current.top);
    place.current = { top, isAtEnd: !!keyOf && isAtEnd };
    if (name) places.set(name, { top, left });
    if (top < NEAR_TOP) onTop?.();
  };
  useLayoutEffect(() => {
    if (keyOf) place.current.isAtEnd = reveal !== 0;
    if (reveal !== 0 && keyOf) redraw();
    else if (reveal) list.scrollToIndex(reveal, { align: "center" });
  }, [reveal, latest]);
  return (
    <div
      onKeyDown={keyOf && jump}
      {...rest}
      class={`list ${rest.class ?? ""}`}
      ref={scroller}
      role="region"
      aria-label={label}
      tabIndex={0}
      onScroll={scrolled}
    >
      {head}
      <div class="rows" style={{ height: list.getTotalSize() }}>
        {list.getVirtualItems().map(({ key, index, start }) => (
          <div
            key={key}
            data-index={index}
            ref={keyOf && list.measureElement}
            style={{ top: start, height: keyOf ? undefined : height }}
          >
            {row(items[index], index)}
          </div>
        ))}
      </div>
    </div>
  );
}
