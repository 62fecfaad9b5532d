import { randomBytes } from "node:crypto";

/**
 * @reference format Trace context
 * Send `traceparent` and any `tracestate` as headers, or in an MCP call's `_meta`, which wins. An `http` row passes
 * them on as headers, unless it sets its own `traceparent`. An `mcp` row passes them in `_meta`, and over HTTP in
 * headers too. This includes calls by flows and agents, each with a new span id.
 *
 * An invalid value, or a `tracestate` over 512 characters, is dropped. The server starts no traces, and a viewer shows
 * an upstream's span with a missing parent. `HTTP_FETCH`, requests to models, and calls that run later on approval
 * carry no trace.
 */

/** A caller's W3C trace context. */
export type Trace = { id: string; isSampled: boolean; state?: string };

const PARENT = /^(?!ff)([\da-f]{2})-(?!0{32})([\da-f]{32})-(?!0{16})[\da-f]{16}-([\da-f]{2})(-.*)?$/;
const STATE_MEMBER = /^[ \t]*(?:[a-z\d][a-z\d_*/@-]{0,255}=[ -+\--<>-~]{0,255}[!-+\--<>-~][ \t]*)?$/;
const LONGEST_STATE = 512;
const MOST_STATE_MEMBERS = 32;

/** An invalid `traceparent` gives no trace, and an invalid `tracestate` a trace without it. */
export function parseTrace(traceparent: unknown, tracestate: unknown): Trace | undefined {
  if (typeof traceparent !== "string") return undefined;
  const [, version, id, flags = "", further] = PARENT.exec(traceparent) ?? [];
  // Only later versions may have further fields.
  if (id === undefined || (version === "00" && further !== undefined)) return undefined;
  return { id, isSampled: Number.parseInt(flags, 16) % 2 === 1, state: validState(tracestate) };
}

function validState(text: unknown): string | undefined {
  if (typeof text !== "string" || text.length > LONGEST_STATE) return undefined;
  const members = text.split(",");
  const isValid = members.length <= MOST_STATE_MEMBERS && members.every((each) => STATE_MEMBER.test(each));
  return (isValid && text.trim()) || undefined;
}

/** The fields that carry a trace on to one request, as a new span. */
export function onwardTrace(trace: Trace | undefined): Record<string, string> | undefined {
  if (!trace) return undefined;
  const traceparent = `00-${trace.id}-${randomBytes(8).toString("hex")}-${trace.isSampled ? "01" : "00"}`;
  return trace.state ? { traceparent, tracestate: trace.state } : { traceparent };
}
