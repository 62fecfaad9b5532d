import { existsSync } from "node:fs";
import { join } from "node:path";
import { DataFolder } from "../../hosts/node/data-folder.js";
import { sha256 } from "../../kernel/hash.js";

// The data folder is closed to every sandbox. A token is kept under its server's address, so it goes to no other.
const nameFor = (url: string): string => `machine-${sha256(url).slice(0, 16)}.token`;

/** `url` is as `serverUrl` gives it. */
export const keepMachineToken = (data: string, url: string, token: string): string =>
  new DataFolder(data).keepSetting(nameFor(url), token);

export function keptMachineToken(data: string, url: string): string | undefined {
  const file = join(data, nameFor(url));
  return existsSync(file) ? new DataFolder(data).readKey(file) : undefined;
}
