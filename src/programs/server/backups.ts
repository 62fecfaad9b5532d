import { resolve } from "node:path";
import { counted } from "../../doors/cli/text.js";
import type { Contents } from "../../hosts/node/backup/file.js";
import { DataFolder } from "../../hosts/node/data-folder.js";
import type { Settings } from "../../hosts/node/settings.js";
import { GrammarError } from "../../kernel/errors.js";

export const NOT_IN_A_BACKUP = ["the owner key", "workspace files", "upstreams' folders", "run journals"];

export const LEFT_OUT = `Not in a backup: ${NOT_IN_A_BACKUP.join(", ")}.`;

/** These commands open the database themselves, so with another server named they would work on the wrong data. */
export function refuseRemote(command: string, { data, databaseUrl }: Settings, env: NodeJS.ProcessEnv): void {
  const named = env.GRAMMAR_URL?.trim().replace(/\/+$/, "").replace("//localhost:", "//127.0.0.1:");
  if (!named || named === new DataFolder(data).runningServer(databaseUrl)) return;
  throw new GrammarError(
    "bad_request",
    `GRAMMAR_URL names another server, and \`grammar ${command}\` must be run where the database is.`,
    "Run it on the server's machine, or give it --database-url, with GRAMMAR_URL unset.",
  );
}

export function backupPath(file: string): string {
  if (file !== "-" && file !== "") return resolve(file);
  throw new GrammarError("bad_request", "A backup is a file, and cannot go through a pipe.", "Name a file.");
}

export const describeContents = ({ rows, tables, chain }: Contents): string =>
  `${counted(rows, "row")} in ${counted(tables, "table")}. ${
    chain.fault
      ? `The chain does NOT verify. ${chain.fault.message}`
      : `The chain verifies through entry ${chain.entries}.`
  }`;
