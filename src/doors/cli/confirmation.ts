import type { Client } from "../../client/client.js";
import type { Connection } from "../../client/transport.js";
import { CONFIRMED_HEADER } from "../../kernel/caller.js";
import { GrammarError } from "../../kernel/errors.js";
import { jsonToApprove } from "../approval-text.js";
import type { Terminal } from "./host.js";
import type { Output } from "./output.js";

type Context = Pick<Terminal, "stdin"> & {
  client: Client;
  output: Output;
  connection(): Promise<Connection>;
};

/** The whole of what a held call would do, and for whom. */
export async function describeHeldCall({ client }: Context, id: string): Promise<string> {
  const { key, actor, actor_name, request, args, about, parent } = await client.call("RECEIPT_GET", { id });
  const who = actor_name ? `${actor_name} (${actor})` : actor;
  const origin = about?.by_script ? `, whose script ${parent} made this call` : "";
  return `Approving ${key} for ${who}${origin}:\n${jsonToApprove(request ?? args ?? null)}`;
}

/**
 * Asks the person at the terminal, if the owner key was found and not given, and has the command's later requests
 * say what was confirmed. False means that there was nobody to ask, or no need.
 */
export async function confirmAsOwner(context: Context, subject: string, what: string): Promise<boolean> {
  const { output } = context;
  const { headers } = await context.connection();
  const isWanted = ![undefined, subject].includes(headers[CONFIRMED_HEADER]);
  if (!isWanted || !isAttended(context)) return false;
  output.note(subject.startsWith("inv_") ? await describeHeldCall(context, subject) : what);
  await askOwner(context, subject);
  return true;
}

const isAttended = ({ output, stdin }: Context): boolean =>
  output.stderr.isTTY === true && stdin.isTTY === true;

/** Asks about what has just been shown, if there is a terminal, whether or not the key was given. */
export async function askOwner(context: Context, subject: string): Promise<void> {
  if (!isAttended(context)) return;
  const { confirm } = await import("./input.js");
  if (!(await context.output.asking(confirm(context, "Go ahead?"))))
    throw new GrammarError(
      "cancelled",
      "It was not confirmed, so nothing was done.",
      "Run the command again if you change your mind.",
    );
  const { headers } = await context.connection();
  if (headers[CONFIRMED_HEADER] !== undefined) headers[CONFIRMED_HEADER] = subject;
}
