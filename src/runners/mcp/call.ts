import type { CallContext, Elicit } from "../../kernel/context.js";
import type { PreparedCall } from "../../kernel/dispatch/runner.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import { canonicalJson } from "../../kernel/hash.js";
import {
  isJsonObject,
  type Json,
  type JsonLimits,
  type JsonObject,
  stringifyJson,
  tryParseJson,
} from "../../kernel/json.js";
import type { Limits } from "../../kernel/limits.js";
import type { Row } from "../../kernel/rows/row.js";
import { offerOf } from "../../kernel/syntax/mcp-offers.js";
import type { McpServer } from "../../kernel/syntax/mcp-server.js";
import { onwardTrace } from "../../kernel/trace.js";
import type { Secrets } from "../../kernel/vault/secrets.js";
import { withBytesRedacted } from "./files.js";
import { promptsWork, resourcesWork } from "./offers.js";
import type { Asking } from "./session.js";
import { Upstream } from "./upstream.js";
import type { Upstreams } from "./upstreams.js";

const known = new WeakMap<Row, Upstream>();

export function toolCall(
  row: Row,
  parsed: McpServer,
  args: JsonObject,
  upstreams: Upstreams,
  limits: Limits,
): PreparedCall {
  const { target: name, provider, server, auth, input_schema: schema, effect, timeout_ms } = row.definition;
  const upstream =
    known.get(row) ?? new Upstream({ provider, server, auth, machine: row.definition.machine }, parsed);
  known.set(row, upstream);
  const { origin } = upstream;
  const offer = offerOf(name);
  const work =
    offer === "resources"
      ? resourcesWork(row.definition, args)
      : offer === "prompts"
        ? promptsWork(args)
        : undefined;
  return {
    reachesOutside: effect !== "read",
    secretsHost: origin?.host,
    longestMs: limits.upstream_call_seconds * 1000,
    shape() {
      const { argv, env, cwd } = origin ? ({} as JsonObject) : upstream.command("");
      return { server: origin ? upstream.address() : { argv, env, cwd }, tool: name, arguments: args };
    },
    fromToolResult: offer ? undefined : (given) => resultOfTool(name, given, limits),
    withSecrets(secrets) {
      if (offer === "instructions") return () => schema.description ?? "";
      if (origin) secrets.requireAllowedAt(origin);
      return (context) => {
        const { caller, signal } = context;
        const asking = askingOf(context, secrets, timeout_ms);
        return upstreams.call({ upstream, caller, secrets, signal }, async (session) => {
          const result = work
            ? await work(session, asking, context, secrets)
            : withFilesRedacted(
                withStrayFieldsAsText(await session.callTool(name, args, schema, asking)),
                secrets,
              );
          session.noteAnswered(context.ended());
          return result;
        });
      };
    },
  };
}

function askingOf(context: CallContext, secrets: Secrets, timeoutMs: number): Asking {
  const { caller, signal, progress, trace, elicit, lentBy } = context;
  const ask = async (question: JsonObject, withdrawn: AbortSignal): Promise<JsonObject> => {
    // The time that a person takes is not the tool's.
    const waiting = setInterval(() => progress({ message: "Waiting for an answer." }), timeoutMs / 2);
    try {
      return await (elicit as Elicit)(
        secrets.redact(question) as JsonObject,
        AbortSignal.any([signal, withdrawn]),
      );
    } finally {
      clearInterval(waiting);
    }
  };
  return {
    actor: caller.actor,
    signal,
    meta: onwardTrace(trace),
    // The caller of a lent step sees only its outcome, and has no say in it.
    elicit: elicit && !lentBy ? ask : undefined,
    onProgress: ({ progress: reached, total, message }) =>
      progress({ progress: reached, total, message: message && String(secrets.redact(message)) }),
  };
}

/** A tool's result as a row's. One that failed becomes the error for it. */
function resultOfTool(tool: string, given: JsonObject, limits: JsonLimits): Json {
  const result = plainValue(given, limits);
  if (given.isError !== true) return result;
  throw new GrammarError(
    "upstream_error",
    `The tool ${quoted(tool)} reported an error.`,
    "Read body for the cause, and correct the arguments.",
    { ran: true, body: result },
  );
}

/** A tool that answers outside `content`, as with the early `toolResult`, would seem to have said nothing. */
function withStrayFieldsAsText(given: JsonObject): JsonObject {
  const { content, structuredContent, isError: _, _meta, resultType: __, ...stray } = given;
  const hasAnswer = (Array.isArray(content) && content.length > 0) || structuredContent !== undefined;
  if (hasAnswer || Object.keys(stray).length === 0) return given;
  return { ...given, content: [{ type: "text", text: stringifyJson(stray) }] };
}

const withFilesRedacted = (given: JsonObject, secrets: Secrets): JsonObject => ({
  ...given,
  content: ((given.content ?? []) as JsonObject[]).map((block) => withBytesRedacted(block, secrets)),
});

/** The text, JSON or file that the result comes to. Where that would lose something, it is kept whole. */
function plainValue({ content, structuredContent }: JsonObject, limits: JsonLimits): Json {
  const blocks = (content ?? []) as JsonObject[];
  const [only] = blocks;
  if (!only) return structuredContent === undefined ? "" : structuredContent;
  const value = blocks.length === 1 ? valueOfBlock(only, limits) : undefined;
  if (value !== undefined && (structuredContent === undefined || repeats(structuredContent, value, only)))
    return value;
  return structuredContent === undefined ? { content } : { content, structuredContent };
}

function valueOfBlock({ type, text, data, mimeType }: JsonObject, limits: JsonLimits): Json | undefined {
  if (type === "image" || type === "audio") return { mime_type: mimeType, base64: data };
  if (typeof text !== "string") return undefined;
  try {
    return (/^\s*[[{]/.test(text) ? tryParseJson(text, limits) : undefined) ?? text;
  } catch {
    // Text that only looks like JSON can be past JSON's limits.
    return text;
  }
}

/** Servers often say the same thing twice, some with a wrapper such as `{result: …}`. */
function repeats(structured: Json, value: Json, block: JsonObject): boolean {
  const members = isJsonObject(structured) ? Object.values(structured) : [];
  const spellings = [value, block.text ?? [block]].map(canonicalJson);
  return [structured, ...(members.length === 1 ? members : [])].some((each) =>
    spellings.includes(canonicalJson(each ?? null)),
  );
}
