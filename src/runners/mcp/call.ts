import type { PreparedCall } from "../../kernel/dispatch/runner.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import { canonicalJson } from "../../kernel/hash.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson, tryParseJson } from "../../kernel/json.js";
import type { Limits } from "../../kernel/limits.js";
import type { Row } from "../../kernel/rows/row.js";
import type { McpServer } from "../../kernel/syntax/mcp-server.js";
import { onwardTrace } from "../../kernel/trace.js";
import type { Secrets } from "../../kernel/vault/secrets.js";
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
  const { target: name, provider, server, auth, input_schema: schema, effect } = row.definition;
  const upstream = known.get(row) ?? new Upstream({ provider, server, auth }, parsed);
  known.set(row, upstream);
  const { origin } = upstream;
  return {
    reachesOutside: effect !== "read",
    secretsHost: origin?.hostname,
    longestMs: limits.upstream_call_seconds * 1000,
    shape() {
      const { argv, env, cwd } = origin ? ({} as JsonObject) : upstream.command("");
      return { server: origin ? upstream.address() : { argv, env, cwd }, tool: name, arguments: args };
    },
    fromToolResult: (given) => resultOfTool(name, given, limits.json_depth),
    withSecrets(secrets) {
      if (origin) secrets.requireAllowedAt(origin);
      return ({ caller, signal, progress, trace }) =>
        upstreams
          .callTool(
            { upstream, caller, secrets, signal },
            {
              name,
              args,
              schema,
              meta: onwardTrace(trace),
              onProgress: ({ progress: reached, total, message }) =>
                progress({ progress: reached, total, message: message && String(secrets.redact(message)) }),
            },
          )
          .then((given) => withFilesRedacted(withStrayFieldsAsText(given), secrets));
    },
  };
}

/** A tool's result as a row's. One that failed becomes the error for it. */
function resultOfTool(tool: string, given: JsonObject, maxDepth: number): Json {
  const result = plainValue(given, maxDepth);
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

/** Redacts the bytes of a result's files. Redacted as text, their base64 would no longer decode. */
function withFilesRedacted(given: JsonObject, secrets: Secrets): JsonObject {
  const redact = (base64: string): Json | undefined =>
    (secrets.redact({ mime_type: "application/octet-stream", base64 }) as JsonObject).base64;
  const content = ((given.content ?? []) as JsonObject[]).map((block) => {
    const { data, resource } = block;
    if (typeof data === "string") return { ...block, data: redact(data) };
    if (isJsonObject(resource) && typeof resource.blob === "string")
      return { ...block, resource: { ...resource, blob: redact(resource.blob) } };
    return block;
  });
  return { ...given, content };
}

/** The text, JSON or file that the result comes to. Where that would lose something, it is kept whole. */
function plainValue({ content, structuredContent }: JsonObject, maxDepth: number): Json {
  const blocks = (content ?? []) as JsonObject[];
  const [only] = blocks;
  if (!only) return structuredContent === undefined ? "" : structuredContent;
  const value = blocks.length === 1 ? valueOfBlock(only, maxDepth) : undefined;
  if (value !== undefined && (structuredContent === undefined || repeats(structuredContent, value, only)))
    return value;
  return structuredContent === undefined ? { content } : { content, structuredContent };
}

function valueOfBlock({ type, text, data, mimeType }: JsonObject, maxDepth: number): Json | undefined {
  if (type === "image" || type === "audio") return { mime_type: mimeType, base64: data };
  if (typeof text !== "string") return undefined;
  try {
    return (/^\s*[[{]/.test(text) ? tryParseJson(text, maxDepth) : undefined) ?? text;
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
