import { z } from "zod";
import { GrammarError, quoted } from "../../../kernel/errors.js";

const MAX_CHARS = 8192;

const text = z
  .union([z.string(), z.number(), z.bigint(), z.boolean()])
  .transform(String)
  .refine((value) => value.length <= MAX_CHARS, `it is over ${MAX_CHARS} characters`)
  .refine((value) => !value.includes("\0"), "it holds a NUL character");
const texts = z.record(z.string(), text.nullable());
const names = z.array(z.string());

const login = z
  .object({
    clientId: text,
    client_id: text,
    CLIENT_ID: text,
    clientSecret: text,
    client_secret: text,
    CLIENT_SECRET: text,
    scope: text,
    scopes: z.union([names, text]),
    callbackPort: text,
    callback_port: text,
    redirectUri: text,
    authorizationUrl: text,
    tokenUrl: text,
  })
  .partial();

/** What the clients write about one server. */
const entry = z
  .object({
    type: z.string(),
    transport: z.unknown(),
    command: text,
    args: z.array(text),
    env: texts,
    env_vars: z.array(z.union([z.string(), z.object({ name: z.string() }).transform(({ name }) => name)])),
    envFile: text,
    cwd: text,
    url: text,
    httpUrl: text,
    serverUrl: text,
    headers: texts,
    http_headers: texts,
    env_http_headers: z.record(z.string(), z.string()),
    bearer_token_env_var: z.string(),
    bearer_token: text,
    timeout: z.coerce.number(),
    tool_timeout_sec: z.coerce.number(),
    startup_timeout_sec: z.coerce.number(),
    startup_timeout_ms: z.coerce.number(),
    oauth: z.union([login, z.boolean().transform(() => false as const)]),
    auth: login.catch({}),
    scopes: names,
    enabled_tools: names,
    disabled_tools: names,
    includeTools: names,
    excludeTools: names,
    disabledTools: names,
    headersHelper: z.unknown(),
    http_headers_helper: z.unknown(),
    sandboxEnabled: z.boolean(),
    authProviderType: z.string(),
  })
  .partial();

export type EntryFields = z.output<typeof entry>;

export const unfit = (message: string, fix: string): GrammarError =>
  new GrammarError("invalid", message, fix);

/** opencode has the arguments in `command`, and calls the variables `environment`. */
function inUsualForm(raw: object): object {
  if (!("command" in raw && Array.isArray(raw.command)) || "args" in raw) return raw;
  const [command, ...args] = raw.command;
  return { env: "environment" in raw ? raw.environment : null, ...raw, command, args };
}

/** Refuses an entry that would not work here as it does in its client. */
export function readEntryFields(raw: unknown): EntryFields {
  const isObject = typeof raw === "object" && raw !== null && !Array.isArray(raw);
  const read = entry.safeParse(
    isObject
      ? Object.fromEntries(Object.entries(inUsualForm(raw)).filter(([, value]) => value !== null))
      : raw,
  );
  if (!read.success) {
    const [issue] = read.error.issues;
    throw unfit(
      `${issue?.path.join(".") || "The entry"} does not fit: ${issue?.message}.`,
      "Correct the entry.",
    );
  }
  const fields = read.data;
  const type = fields.type ?? (typeof fields.transport === "string" ? fields.transport : undefined);
  const stay = "Go on using it from its client.";
  if (type && !/^(?:stdio|local|remote|sse|(?:streamable[-_]?)?http)$/i.test(type))
    throw unfit(`Its type is ${quoted(type)}, and only stdio, http and sse are spoken here.`, stay);
  if (fields.headersHelper || fields.http_headers_helper)
    throw unfit("Its headers come from a command that the client runs.", stay);
  if (fields.sandboxEnabled)
    throw unfit("Its client runs it in a sandbox whose rules would not carry over.", stay);
  if (fields.authProviderType && fields.authProviderType !== "dynamic_discovery")
    throw unfit("Its client signs in for it with Google credentials.", stay);
  return { ...fields, type: type?.toLowerCase() };
}
