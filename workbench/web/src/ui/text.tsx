// How times, paths and untrusted text are written, and how text leaves the page.

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;
const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "narrow" });

export function ago(time: number | string) {
  const past = Date.now() - new Date(time).getTime();
  if (past > 30 * UNITS[0][1]) return new Date(time).toLocaleDateString("en", { dateStyle: "medium" });
  const unit = UNITS.find(([, ms]) => past >= ms);
  return unit ? RELATIVE.format(-Math.floor(past / unit[1]), unit[0]) : "just now";
}

export const baseName = (path: string) => path.slice(path.lastIndexOf("/") + 1);

/** Spells out the characters that could make a command or a diff read as something else. */
export const visible = (text: string) =>
  text.replace(
    /(?![\n\t]|\r\n)[\p{Cc}\p{Bidi_Control}\u200b]/gu,
    (hidden) => `\\u{${hidden.charCodeAt(0).toString(16)}}`,
  );

/** The host's messages put names and commands in backticks. */
export const withCode = (text: string) => text.split("`").map((piece, at) => (at % 2 ? <code>{piece}</code> : piece));

export function download(name: string, content: BlobPart) {
  const address = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}
