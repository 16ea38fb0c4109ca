// Turns what is dropped, pasted or chosen into attachments.

import type { Attachment } from "../host/protocol";

/** In base64, this much still fits in one message to the host. */
const MOST_BYTES = 20 << 20;
const MOST_FILES = 200;

export interface Attached {
  label: string;
  file: Blob;
}

export function withinLimits(files: Attached[]) {
  if (files.length > MOST_FILES) throw new Error(`A message takes up to ${MOST_FILES} files.`);
  if (files.reduce((sum, { file }) => sum + file.size, 0) > MOST_BYTES)
    throw new Error(`A message takes up to ${MOST_BYTES >> 20} MiB of files.`);
  return files;
}

const isHidden = (name: string) => name.startsWith(".") || name === "node_modules";

export const chosen = (files: FileList | null): Attached[] =>
  [...(files ?? [])]
    .filter((file) => !file.webkitRelativePath.split("/").slice(1).some(isHidden))
    .map((file) => ({ label: file.webkitRelativePath || file.name, file }));

/** A folder gives its files, but for hidden ones such as `.env`. */
export async function dropped(transfer: DataTransfer) {
  const entries = [...transfer.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!entries.some((entry) => entry.isDirectory)) return chosen(transfer.files);
  const found: Attached[] = [];
  const visit = async (entry: FileSystemEntry) => {
    if (entry.isFile) {
      const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
      found.push({ label: entry.fullPath.slice(1), file });
      return void withinLimits(found);
    }
    const reader = (entry as FileSystemDirectoryEntry).createReader();
    const next = () => new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    for (let batch = await next(); batch.length > 0; batch = await next())
      for (const inner of batch) if (!isHidden(inner.name)) await visit(inner);
  };
  for (const entry of entries) await visit(entry);
  return found;
}

export const embed = ({ label, file }: Attached) =>
  new Promise<Attachment>((resolve, reject) => {
    const reader = new FileReader();
    const contentType = file.type || "application/octet-stream";
    reader.onload = () =>
      resolve({ type: "embeddedResource", label, contentType, data: (reader.result as string).split(",")[1] ?? "" });
    reader.onerror = () => reject(new Error(`Cannot read ${label}.`));
    reader.readAsDataURL(file);
  });
