import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type Json, type JsonObject, textOf } from "../../kernel/json.js";
import { machineAway } from "../../kernel/machines/failures.js";

const SEE_STATUS = "Ask the owner to run `grammar status`, which shows why.";
const CHECK_SERVER = "The owner should check that the server works by itself, with these settings.";
const CHECK_EFFECT = "Check whether the call took effect before you repeat it.";
/** No such method, invalid parameters and internal error: what a server says of a request that it has read. */
const REQUEST_ERRORS = [-32_601, -32_602, -32_603];

/** The upstream turned a request away unread, since it no longer knows the session. It may be sent again. */
export class SessionLost extends Error {}

/** The upstream does not speak the revision or transport that was tried. Another may do. */
export class WrongDialect extends Error {
  constructor(readonly refusal: GrammarError) {
    super(refusal.message);
  }
}

export const upstreamFailed = (name: string, how: string, ran: boolean): GrammarError =>
  new GrammarError(
    "upstream_error",
    `The MCP server ${name} ${how}.`,
    ran ? `${CHECK_EFFECT} ${SEE_STATUS}` : SEE_STATUS,
    {
      ran,
    },
  );

export const refusedRequest = (name: string, reason: string, details: JsonObject): GrammarError =>
  new GrammarError(
    "upstream_error",
    `The MCP server ${name} refused the request: ${reason}`,
    "Correct the arguments. If the tool has changed or gone, ask the owner to run `grammar sync`.",
    { ran: true, ...details },
  );

/** The JSON-RPC error in a 400 or 404 that is about one request, and says nothing of the session or the server. */
export function requestErrorIn({ status, body }: JsonObject): JsonObject | undefined {
  const error = (status === 400 || status === 404) && isJsonObject(body) ? body.error : undefined;
  return isJsonObject(error) && REQUEST_ERRORS.includes(Number(textOf(error.code))) ? error : undefined;
}

export function refusedWith(name: string, status: number, body: Json): GrammarError {
  const error = requestErrorIn({ status, body });
  if (error) return refusedRequest(name, textOf(error.message), { status, body });
  const fix =
    status === 401 || status === 403
      ? "Ask the owner to check its credential in the vault, or to run `grammar login`."
      : status >= 500
        ? CHECK_EFFECT
        : "Read body for the cause, and ask the owner to check the server's address.";
  return new GrammarError("upstream_error", `The MCP server ${name} answered ${status}.`, fix, {
    ran: status >= 500,
    status,
    body,
  });
}

export const didNotStart = (name: string, seconds: number): GrammarError =>
  new GrammarError(
    "unavailable",
    `The MCP server ${name} did not answer within ${seconds} s of being started.`,
    `${SEE_STATUS} A slow one needs start_seconds in its server, or --limit upstream_start_seconds=N.`,
    { ran: false },
  );

export const cannotAnswer = (name: string, method: string): GrammarError =>
  new GrammarError(
    "upstream_error",
    `The MCP server ${name} needs an answer to ${method}, which this caller did not give.`,
    "Call it from an MCP client that supports elicitation. Sampling and roots are never relayed.",
    { ran: true, body: { method } },
  );

export const backingOff = (name: string, reason: string, waitMs: number): GrammarError =>
  new GrammarError(
    "unavailable",
    `The MCP server ${name} keeps failing, and will not be started again just yet. ${reason}`,
    `Wait for retry_after seconds. ${SEE_STATUS}`,
    { ran: false, retry_after: Math.ceil(waitMs / 1000) },
  );

/** A failure while a session opens, when no tool can have run. */
export const beforeAnyCall = ({ code, message, fix, details }: GrammarError): GrammarError =>
  details.state === "interrupted"
    ? machineAway(String(details.machine))
    : new GrammarError(code, message, fix.includes(CHECK_EFFECT) ? CHECK_SERVER : fix, {
        ...details,
        ran: false,
      });
