import type { Client } from "../../client/client.js";
import type { Connection } from "../../client/transport.js";
import { CONFIRMED_HEADER } from "../../kernel/caller.js";
import { GrammarError } from "../../kernel/errors.js";
import { stringifyJson } from "../../kernel/json.js";
import type { Terminal } from "./host.js";
import { escapeControls, type Output } from "./output.js";

type Context = Pick<Terminal, "stdin"> & {
  client: Client;
  output: Output;
  connection(): Promise<Connection>;
};

/** The whole of what a held call would do, and for whom. */
export async function describeHeldCall({ client }: Context, id: string): Promise<string> {
  const { key, actor, actor_name, request, args } = await client.call("RECEIPT_GET", { id });
  const who = actor_name ? `${actor_name} (${actor})` : actor;
  return `Approving ${key} for ${who}:\n${escapeControls(stringifyJson(request ?? args, 2))}`;
}

/**
 * Asks the person at the terminal, if the owner key was found and not given, and has the command's later requests
 * say what was confirmed. False means that there was nobody to ask, or no need.
 */
export async function confirmAsOwner(context: Context, subject: string, what: string): Promise<boolean> {
  const { output } = context;
  const { headers } = await context.connection();
  const isWanted = ![undefined, subject].includes(headers[CONFIRMED_HEADER]);
  if (!isWanted || !output.stderr.isTTY || !context.stdin.isTTY) return false;
  output.note(subject.startsWith("inv_") ? await describeHeldCall(context, subject) : what);
  const { confirm } = await import("./input.js");
  if (!(await output.asking(confirm(context, "Go ahead?"))))
    throw new GrammarError(
      "cancelled",
      "It was not confirmed, so nothing was done.",
      "Run the command again if you change your mind.",
    );
  headers[CONFIRMED_HEADER] = subject;
  return true;
}
