// Markdown as elements. Markup in it stays text, and it loads nothing.

import { Lexer, type MarkedToken, type Token } from "marked";
import { h, type ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { Button } from "./controls";
import { visible } from "./text";

const LONGEST_PARSED = 100_000;
const NAMED = new Map(
  Object.entries({ amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0", ndash: "–", mdash: "—" }),
);

/** The lexer's own `text` is partly escaped for HTML, so character references are read from the source. */
const decoded = (raw: string) =>
  raw.replace(/&(?:#(\d{1,7}|x[\da-f]{1,6})|(\w+));/gi, (whole, number: string | undefined, name: string) => {
    if (!number) return NAMED.get(name) ?? whole;
    const point = Number(`0${number}`);
    return point > 0 && point <= 0x10ffff ? String.fromCodePoint(point) : whole;
  });

export function Markdown({ text }: { text: string }) {
  return useMemo(() => <div class="markdown">{parsed(text) ?? <pre>{text}</pre>}</div>, [text]);
}

function parsed(text: string) {
  try {
    return text.length > LONGEST_PARSED ? undefined : all(Lexer.lex(text, { gfm: true, breaks: true }));
  } catch {
    // Nested deeper than the stack allows.
    return undefined;
  }
}

const all = (tokens: Token[]): ComponentChildren => (tokens as MarkedToken[]).map(element);

function element(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "br":
    case "hr":
      return h(token.type, {});
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, {}, all(token.tokens));
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return h(`h${Math.min(6, token.depth + 2)}`, {}, all(token.tokens));
    case "text":
      return token.tokens ? all(token.tokens) : decoded(token.raw);
    case "escape":
      return token.text;
    case "codespan":
      return <code>{visible(token.text)}</code>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "code":
      return (
        <div class="code">
          <pre>{visible(token.text)}</pre>
          <Button act={() => navigator.clipboard.writeText(token.text)}>Copy</Button>
        </div>
      );
    case "list": {
      const items = token.items.map((item) => <li>{all(item.tokens)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "link":
      return /^https?:\/\//i.test(token.href) ? (
        <a href={token.href} title={token.href} target="_blank" rel="noreferrer">
          {all(token.tokens)}
        </a>
      ) : (
        token.raw
      );
    case "table":
      return (
        <table>
          <thead>
            <tr>
              {token.header.map((cell) => (
                <th style={{ textAlign: cell.align }}>{all(cell.tokens)}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {token.rows.map((row) => (
              <tr>
                {row.map((cell) => (
                  <td style={{ textAlign: cell.align }}>{all(cell.tokens)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      );
    default:
      return token.raw;
  }
}
