import { ProtocolError } from "@modelcontextprotocol/server";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../kernel/json.js";
import { NEW_REVISION } from "../../kernel/mcp-revision.js";
import { parseTrace, type Trace } from "../../kernel/trace.js";
import type { McpDoorParts } from "./door.js";
import { INTERNAL_ERROR, type RequestId } from "./json-rpc.js";
import { bindingOf, CAPABILITIES_IN_META, type CallControls, modesOf } from "./questions.js";
import { Reply } from "./reply.js";
import type { Exchange } from "./server.js";
import { callTool, progressSender } from "./tool-call.js";

// The SDK makes a server and a stream for every request, which costs several times what a call does.
// So a tools/call that is plainly well formed is answered here, and anything else is left to the SDK to judge.

const OLD_REVISIONS = [null, "2025-03-26", "2025-06-18", "2025-11-25"];
const RESERVED = "io.modelcontextprotocol/";
const ENVELOPE = ["protocolVersion", "clientCapabilities", "clientInfo"].map((name) => RESERVED + name);

interface PlainCall {
  id: RequestId;
  name: string;
  args: JsonObject;
  progressToken?: RequestId;
  trace?: Trace;
  isNewRevision: boolean;
  capabilities?: Json;
}

const isId = (value: Json | undefined): value is RequestId =>
  typeof value === "string" || Number.isSafeInteger(value);
const hasOnly = (object: JsonObject, names: string[]): boolean =>
  Object.keys(object).every((name) => names.includes(name));

export function plainToolCall({ method, headers }: Request, body: Json | undefined): PlainCall | undefined {
  if (method !== "POST" || !isJsonObject(body) || body.method !== "tools/call" || body.jsonrpc !== "2.0")
    return undefined;
  const { id, params } = body;
  if (!isId(id) || !isJsonObject(params) || !hasOnly(body, ["jsonrpc", "id", "method", "params"]))
    return undefined;
  const { name, arguments: args = {}, _meta: meta = {} } = params;
  if (
    typeof name !== "string" ||
    !isJsonObject(args) ||
    !isJsonObject(meta) ||
    !hasOnly(params, ["name", "arguments", "_meta"])
  )
    return undefined;
  const { progressToken } = meta;
  const accept = headers.get("accept") ?? "";
  const isUsual =
    (progressToken === undefined || isId(progressToken)) &&
    /^application\/json(?:;|$)/.test(headers.get("content-type") ?? "") &&
    accept.includes("application/json") &&
    accept.includes("text/event-stream");
  const revision = headers.get("mcp-protocol-version");
  const reserved = Object.keys(meta).filter((key) => key.startsWith(RESERVED));
  const isNewRevision = revision === NEW_REVISION;
  const fitsRevision = isNewRevision
    ? reserved.every((key) => ENVELOPE.includes(key)) &&
      hasEnvelope(meta) &&
      headers.get("mcp-method") === "tools/call" &&
      headers.get("mcp-name") === name &&
      /^\w+$/.test(name)
    : OLD_REVISIONS.includes(revision) && reserved.length === 0;
  const trace = parseTrace(meta.traceparent, meta.tracestate);
  return isUsual && fitsRevision
    ? { id, name, args, progressToken, trace, isNewRevision, capabilities: meta[CAPABILITIES_IN_META] }
    : undefined;
}

function hasEnvelope(meta: JsonObject): boolean {
  const [revision, capabilities, client = { name: "", version: "" }] = ENVELOPE.map((key) => meta[key]);
  return (
    revision === NEW_REVISION &&
    isJsonObject(capabilities) &&
    isJsonObject(client) &&
    typeof client.name === "string" &&
    typeof client.version === "string"
  );
}

export function answerDirectly(
  parts: McpDoorParts,
  call: PlainCall,
  request: Request,
  { callOptions, filter, calls, questions, modes }: Exchange,
): Promise<Response> {
  const { id, name, args, progressToken, trace = callOptions.trace, isNewRevision } = call;
  const reply = new Reply();
  const text = (message: object): string => stringifyJson({ jsonrpc: "2.0", ...message });
  const onProgress = progressSender(progressToken, (notice) => reply.progress(text(notice)));
  const { caller } = callOptions;
  const run = (controls: CallControls) =>
    callTool(parts, name, args, Object.assign({}, callOptions, { trace }, controls), filter?.allowed);
  const send = (message: object): void => reply.notify(text(message));
  const binding = (): string => bindingOf(caller, "tools/call", name, args);
  async function answer(signal: AbortSignal): Promise<void> {
    let outcome: object;
    try {
      const result = await (isNewRevision
        ? questions.inRounds({ binding, modes: modesOf(call.capabilities), signal, onProgress }, run)
        : run({
            cancelSignal: signal,
            onProgress,
            elicit: questions.onStream(caller.actor, modes, send, () => request.signal),
          }));
      const identity = { [`${RESERVED}serverInfo`]: { name: "grammar", version: parts.version } };
      outcome = {
        result: isNewRevision
          ? { resultType: "complete", ...result, _meta: Object.assign(identity, result._meta) }
          : result,
      };
    } catch (error) {
      const { code, message, data } =
        error instanceof ProtocolError ? error : new ProtocolError(INTERNAL_ERROR, "Internal error");
      outcome = { error: { code, message, data } };
    }
    // A cancelled request gets no response.
    reply.end(signal.aborted ? undefined : text({ id, ...outcome }));
  }
  // The loss of the connection is a cancellation only since 2026-07-28.
  void (isNewRevision ? answer(request.signal) : calls.run(id, answer));
  return reply.response;
}
