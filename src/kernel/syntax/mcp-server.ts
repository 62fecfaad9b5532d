import { z } from "zod";
import { GrammarError } from "../errors.js";
import { isJsonObject, type Json } from "../json.js";
import { type HttpTemplate, parseHttpTemplate, slotsOfRequest } from "./http-template.js";
import { HEADER_NAME } from "./placement.js";
import { type RowSandbox, rowSandbox, startsContainer } from "./row-sandbox.js";
import { parseText, type Slot, slotsOfText, type TextTemplate } from "./template.js";

const shared = {
  sessions: z.enum(["shared", "per_caller"]).optional(),
  start_seconds: z.number().positive().max(86_400).optional(),
  idle_seconds: z.number().positive().max(2_000_000).optional(),
};

const processFields = z.strictObject({
  command: z.string().min(1),
  args: z.array(z.string()).optional(),
  cwd: z.string().min(1).optional(),
  env: z.record(z.string().regex(/^[^=\0]+$/), z.string()).optional(),
  sandbox: rowSandbox.optional(),
  ...shared,
});

const addressFields = z.strictObject({
  url: z
    .string()
    .regex(/^https?:\/\/[^/?#\s$@\\{]+(?:[/?]|$)/i, "use http or https, and a fixed host with no password"),
  transport: z.enum(["http", "sse"]).optional(),
  headers: z.record(z.string().regex(HEADER_NAME), z.string()).optional(),
  ...shared,
});

/** A row's `server`, as it is written. */
export type ServerFields = z.output<typeof processFields> | z.output<typeof addressFields>;

export interface ProcessTemplate {
  program: string;
  args: TextTemplate[];
  cwd?: string;
  env: [string, TextTemplate][];
  sandbox?: RowSandbox;
}

/** How to reach an upstream MCP server. Without `transport`, Streamable HTTP is tried and then SSE. */
export type McpServer = { perCaller: boolean; startSeconds?: number; idleSeconds?: number } & (
  | { process: ProcessTemplate }
  | { request: HttpTemplate; transport?: "http" | "sse" }
);

/**
 * @reference format MCP rows
 * A row of type `mcp` calls the tool that its `target` names, on another MCP server of any revision from 2024-11-05 to
 * 2026-07-28. Only the owner can write one, and it needs no `--allow-exec`.
 *
 * | Field of `server` | Meaning |
 * |---|---|
 * | `command`, `args`, `env` | A process, started with no shell. Besides `env`, it gets only `PATH`, `HOME`, the user's name, the locale, `TZ`, `TMPDIR`, and proxy and certificate variables |
 * | `cwd` | Its working folder, by default `upstreams/PROVIDER` in the data folder |
 * | `sandbox` | Narrows its sandbox, or with `false` turns it off |
 * | `url`, `headers` | A server at an address. The row's `auth` applies too |
 * | `transport` | `http` or `sse`. Without it, both are tried |
 * | `sessions` | `shared` (the default), or `per_caller` for a session, process and folder for each token |
 * | `start_seconds`, `idle_seconds` | Replace the [limits](limits.md) `upstream_start_seconds` and `upstream_idle_seconds` |
 *
 * `$NAME` is a vault name in `env`, `args`, `headers` and the URL's path and query, and `$$` is a dollar sign. Prefer
 * `env`, since other users can list a process's arguments. Anything else that a process needs, such as `DISPLAY` or a
 * proxy with a password, goes in `env` too. A caller's own credential is never sent on.
 *
 * The targets `mcp:resources`, `mcp:prompts` and `mcp:instructions` relay those parts of a server. Call such a row
 * with no arguments to list, and with a `uri` or `name` to read. A resource can show what a tool shows, so a token
 * that is denied a tool may need `except:row:NAME_MCP_RESOURCES` too.
 *
 * **Results.** An MCP client gets `content`, `structuredContent` and `isError` as they came, with secrets redacted. An
 * unknown block, or structured content with an integer past 2^53, arrives as JSON text, and nulls in the protocol's
 * optional fields are dropped. Other callers get a single text (parsed if it is a JSON object or array), a single image
 * or sound as `{mime_type, base64}`, lone structured content as itself, and anything else as `{content,
 * structuredContent}`. For them, `isError` is `upstream_error`, with the value in `body`. So is an answer that is not
 * JSON-RPC. Each progress report restarts `timeout_ms`, up to `upstream_call_seconds`. A call that is cancelled or
 * times out is cancelled upstream too.
 *
 * **Not relayed:** roots (one process serves all your projects), sampling, log messages, tasks, a request's `_meta`,
 * and tools' icons, output schemas and embedded interfaces.
 *
 * **Sessions.** Rows with the same `server`, `auth` and `machine` share a session on each node, except between tokens
 * that use different accounts. A session keeps the cookies that its server sets. What a server holds in memory is lost
 * when its session ends: when it is idle, makes room for another, has three timeouts in a row or exceeds
 * `upstream_bytes`, or when a secret changes. A call whose connection or process dies fails with `ran: true`, and is
 * not repeated. A request is sent again only if the upstream has forgotten the session. A process that keeps failing is
 * restarted with a back-off of up to 30 seconds. A process that speaks a revision before 2026-07-28 does not say which
 * call an elicitation belongs to, so the question waits for other tokens' calls to end, and may be refused. `sessions:
 * per_caller` avoids that.
 */
export function parseMcpServer(server: Json, auth: string | null): McpServer {
  const fields = fieldsOf(server);
  const terms = {
    perCaller: fields.sessions === "per_caller",
    startSeconds: fields.start_seconds,
    idleSeconds: fields.idle_seconds,
  };
  const parsed: McpServer =
    "url" in fields
      ? { ...terms, request: requestOf(fields, auth), transport: fields.transport }
      : { ...terms, process: processOf(fields, auth) };
  if (slotsOfServer(parsed).some((slot) => "argument" in slot))
    throw invalid("A call's arguments go to the tool, never into server.", "Write $$ for a dollar sign.");
  return parsed;
}

function fieldsOf(server: Json): ServerFields {
  const read = (isJsonObject(server) && "url" in server ? addressFields : processFields).safeParse(server);
  if (read.success) return read.data;
  const [issue] = read.error.issues;
  throw invalid(
    `${["server", ...(issue?.path ?? [])].join(".")} does not fit: ${issue?.message}.`,
    'Write server as {"command": "npx", "args": […], "env": {…}} or {"url": "https://…", "headers": {…}}.',
  );
}

function requestOf({ url, headers = {} }: z.output<typeof addressFields>, auth: string | null): HttpTemplate {
  const request = parseHttpTemplate(`POST ${url}`, "", auth);
  const given = Object.entries(headers).map(([name, value]) => ({
    header: name.toLowerCase(),
    value: parseText(value),
  }));
  return { ...request, credentials: [...given, ...request.credentials] };
}

function processOf(
  { command, args = [], cwd, env = {}, sandbox }: z.output<typeof processFields>,
  auth: string | null,
): ProcessTemplate {
  if (auth !== null)
    throw invalid("auth applies only to a server with a url.", "Put $NAME in the server's env.");
  const isContainer = startsContainer([command, ...args]);
  if (isContainer && sandbox)
    throw invalid(
      "A server that a container daemon runs cannot be confined by us.",
      "Leave sandbox out, and narrow it with the container's own options.",
    );
  return {
    sandbox: isContainer ? false : sandbox,
    program: command,
    args: args.map(parseText),
    cwd,
    env: Object.entries(env).map(([name, value]) => [name, parseText(value)]),
  };
}

/** How a row's server is confined while the sandbox is on. Null for one that we do not start. */
export function confinementOf(server: Json): "confined" | "narrowed" | "container" | "unconfined" | null {
  const fields = processFields.safeParse(server).data;
  if (!fields) return null;
  if (startsContainer([fields.command, ...(fields.args ?? [])])) return "container";
  if (fields.sandbox === false) return "unconfined";
  return typeof fields.sandbox === "object" ? "narrowed" : "confined";
}

export function slotsOfServer(server: McpServer): Slot[] {
  if ("request" in server) return slotsOfRequest(server.request);
  return [...server.process.args, ...server.process.env.map(([, value]) => value)].flatMap(slotsOfText);
}

const invalid = (message: string, fix: string): GrammarError =>
  new GrammarError("invalid_row", message, fix, { field: "server" });
