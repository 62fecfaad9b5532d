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
