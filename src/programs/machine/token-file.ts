import type { Context } from "../../doors/cli/command.js";
import { readSecret } from "../../doors/cli/input.js";
import { DataFolder } from "../../hosts/node/data-folder.js";
import { looksLikeToken } from "../../kernel/authority/tokens.js";
import { GrammarError } from "../../kernel/errors.js";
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

/** A service has no input. */
export type Joining = Pick<Context, "settings" | "env" | "output"> & Partial<Pick<Context, "stdin">>;

/** A token in a command line would stay in the shell's history, which MCP servers can read. */
async function askAtTerminal({ stdin, output }: Joining): Promise<string | undefined> {
  return stdin?.isTTY ? (await readSecret({ stdin, output }, "The machine's token: ")).trim() : undefined;
}

export async function machineToken(context: Joining, url: string): Promise<string> {
  const { env, settings } = context;
  const token =
    env.GRAMMAR_TOKEN?.trim() || keptMachine(settings.data, url)?.token || (await askAtTerminal(context));
  if (token !== undefined && looksLikeToken(token)) return token;
  throw new GrammarError(
    "bad_request",
    token === undefined ? `No machine's token is kept here for ${url}.` : "That is not a machine's token.",
    "Run `grammar machine add NAME` as that server's owner. Give the token that it prints at the prompt, or in GRAMMAR_TOKEN.",
  );
}
