// The small pieces that every view is made of.

import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Loaded } from "../host/hooks";
import { withCode } from "./text";
import { complain } from "./toasts";

export interface Children {
  children?: ComponentChildren;
}

type ButtonProps = Omit<JSX.IntrinsicElements["button"], "onClick"> & { act: () => unknown };

/** Waits for what it does, and tells of its failure. */
export function Button({ act, ...rest }: ButtonProps) {
  const [isBusy, setBusy] = useState(false);
  const click = () => {
    const work = isBusy || act();
    if (!(work instanceof Promise)) return;
    setBusy(true);
    void work.catch(complain).finally(() => setBusy(false));
  };
  return <button type="button" aria-busy={isBusy} onClick={click} {...rest} />;
}

export function Field({ label, hint, children }: Children & { label: string; hint?: string }) {
  return (
    <div class="field">
      <label>
        <span>{label}</span>
        {children}
      </label>
      {hint && <small>{hint}</small>}
    </div>
  );
}

interface SelectProps {
  label: string;
  value: string;
  options: (string | [value: string, label: string])[];
  choose: (value: string) => void;
}

export function Select({ label, value, options, choose }: SelectProps) {
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  return (
    <select aria-label={label} value={value} onChange={(event) => choose(event.currentTarget.value)}>
      {pairs.map(([value, label]) => (
        <option value={value}>{label}</option>
      ))}
    </select>
  );
}

/** Searches on Enter, so that typing sends nothing. */
export function Search({
  label,
  value = "",
  search,
}: {
  label: string;
  value?: string;
  search: (words: string) => void;
}) {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => void (field.current && (field.current.value = value)), [value]);
  return (
    <input
      ref={field}
      type="search"
      aria-label={label}
      placeholder={label}
      defaultValue={value}
      onKeyDown={(event) => event.key === "Enter" && search(event.currentTarget.value)}
      onInput={(event) => event.currentTarget.value || search("")}
    />
  );
}

export function Tabs({
  label,
  current,
  tabs,
  to,
}: {
  label: string;
  current: string;
  tabs: string[];
  to: (tab: string) => string;
}) {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map((tab) => (
        <a href={to(tab)} aria-current={tab === current && "page"}>
          {tab[0].toUpperCase() + tab.slice(1)}
        </a>
      ))}
    </nav>
  );
}

const TONES = {
  good: ["completed", "ready", "approved", "done"],
  busy: ["running"],
  warn: ["waiting", "paused", "unfinished", "outdated", "not_logged_in", "revise"],
  bad: ["errored", "failed", "denied", "misconfigured"],
};

export const toneOf = (status: string) =>
  Object.entries(TONES).find(([, words]) => words.includes(status))?.[0] ?? "quiet";

export const Status = ({ of }: { of: string }) => <span class={`status ${toneOf(of)}`}>{of.replaceAll("_", " ")}</span>;

export const Chip = ({ label, children }: Children & { label?: string }) => (
  <span class="chip">
    {label && <i>{label} </i>}
    {children}
  </span>
);

export function Empty({ title, children }: Children & { title: string }) {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export const Problem = ({ children }: Children) => (
  <div class="problem" role="alert">
    {typeof children === "string" ? <span>{withCode(children)}</span> : children}
  </div>
);

export function Await<T>({
  for: { value, error, reload },
  whole,
  children,
}: {
  for: Loaded<T>;
  /** What it is, if it fills the view. */
  whole?: string;
  children: (value: T) => ComponentChildren;
}) {
  if (error && whole)
    return (
      <Empty title={`This ${whole} cannot be opened`}>
        <p role="alert">{withCode(error)}</p>
        <a href={`#/${whole}s`}>See all {whole}s</a>
      </Empty>
    );
  if (error)
    return (
      <Problem>
        <span>{withCode(error)}</span>
        {reload && <Button act={reload}>Try again</Button>}
      </Problem>
    );
  if (value === undefined)
    return (
      <div class="loading" role="status" aria-label="Loading">
        <i />
        <i />
        <i />
      </div>
    );
  return <>{children(value)}</>;
}

/** The top of a view, which also names the browser's tab. */
export function Header({ title, about, children }: Children & { title: string; about?: ComponentChildren }) {
  useEffect(() => {
    document.title = `${title} · troupe`;
    return () => void (document.title = "troupe");
  }, [title]);
  return (
    <header class="header">
      <div>
        <h1 title={title}>{title}</h1>
        {about && <div class="about">{about}</div>}
      </div>
      <div class="row">{children}</div>
    </header>
  );
}

export function Facts({ of }: { of: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(of).map(
        ([name, value]) =>
          value != null && (
            <>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </>
          ),
      )}
    </dl>
  );
}
