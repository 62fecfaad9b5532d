import { type Failure, failureOf } from "../../../kernel/answer.js";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import { isJsonObject, type Json, parseStored, textOf } from "../../../kernel/json.js";
import { linesOf } from "../../../util/lines.js";

/** The messages of a response as they arrive. The door writes each event's data on one line. */
export async function* messagesOf(
  response: Response,
  noteEventId?: (id: string) => void,
): AsyncGenerator<Json> {
  const type = response.headers.get("content-type") ?? "";
  if (type.startsWith("text/event-stream") && response.body) {
    for await (const line of linesOf(response.body)) {
      if (/^data: *\S/.test(line)) yield parseStored(line.slice("data:".length));
      else if (line.startsWith("id:")) noteEventId?.(line.slice("id:".length).trim());
    }
    return;
  }
  const text = await response.text();
  if (type.startsWith("application/json") && text !== "") yield parseStored(text);
}

const VERSION_IN_META = "io.modelcontextprotocol/protocolVersion";

export const at = (value: Json | undefined, ...path: string[]): Json | undefined =>
  path.reduce((holder, name) => (isJsonObject(holder) ? holder[name] : undefined), value);

/** The headers that 2026-07-28 derives from a message. Undefined for a message of an earlier revision. */
export function modernHeaders(message: Json | undefined): Record<string, string> | undefined {
  const version = at(message, "params", "_meta", VERSION_IN_META);
  if (typeof version !== "string") return undefined;
  const name = at(message, "params", "name") ?? at(message, "params", "uri");
  return {
    "mcp-protocol-version": headerValue(version),
    "mcp-method": headerValue(textOf(at(message, "method"))),
    ...(typeof name === "string" && { "mcp-name": headerValue(name) }),
  };
}

function headerValue(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}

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
