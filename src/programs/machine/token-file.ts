import { DataFolder } from "../../hosts/node/data-folder.js";
import { sha256 } from "../../kernel/hash.js";

// The data folder is closed to every sandbox. A token is kept under its server's address, so it goes to no other.
const nameFor = (url: string): string => `machine-${sha256(url).slice(0, 16)}.token`;

type Kept = { name: string; token: string };

/** `url` is as `serverUrl` gives it. */
export function keepMachine(data: string, url: string, kept: Kept | undefined): void {
  new DataFolder(data).keepRecord(nameFor(url), kept);
}

export const keptMachine = (data: string, url: string): Kept | undefined =>
  new DataFolder(data).record(nameFor(url));
