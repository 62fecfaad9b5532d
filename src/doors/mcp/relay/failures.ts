import { type Failure, failureOf } from "../../../kernel/answer.js";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import { isJsonObject, type Json } from "../../../kernel/json.js";

/** The failure with which the HTTP door turned a request away before MCP saw it. */
export function refusalIn(reply: Json): Failure | undefined {
  if (!isJsonObject(reply) || reply.ok !== false || typeof reply.fix !== "string") return undefined;
  const failure = reply as Failure;
  if (failure.error !== "unauthorized") return failure;
  // The door's own advice is about headers, which a client on stdio does not set.
  const fix =
    "Set GRAMMAR_TOKEN, or TERMINAL_KEY to what `grammar key` prints, in this MCP server's environment.";
  return { ...failure, fix };
}

export function unreachable(url: string, error: unknown): Failure {
  if (error instanceof GrammarError) return failureOf(error);
  const cause = error instanceof Error ? (error.cause ?? error) : error;
  return failureOf(
    new GrammarError(
      "unavailable",
      `The server at ${new URL(url).origin} cannot be reached: ${messageOf(cause)}.`,
      "Start it with `grammar serve`, or correct GRAMMAR_URL.",
    ),
  );
}

export function noAnswer(url: string, status: number | undefined): Failure {
  return failureOf(
    new GrammarError(
      "unavailable",
      `The server at ${new URL(url).origin} sent status ${status} and no MCP answer.`,
      "Check that it is running and that GRAMMAR_URL names it. Before you repeat a call, check whether it took effect.",
      { ran: status === 200 },
    ),
  );
}
