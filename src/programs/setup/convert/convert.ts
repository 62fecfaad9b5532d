import { existsSync, readFileSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { parseEnv } from "node:util";
import {
  type HiddenValue,
  isMarked,
  SecretExtractor,
  withNames,
} from "../../../features/import/mcp/secret-extractor.js";
import { decoded, wordsOf } from "../../../features/import/mcp/typed-server.js";
import { MAX_TIMEOUT_MS } from "../../../kernel/row.js";
import type { ServerFields } from "../../../kernel/syntax/mcp-server.js";
import { decodeTextFile } from "../../../kernel/unicode.js";
import { isUrl } from "../../../util/url.js";
import { type EntryFields, readEntryFields, unfit } from "./entry-fields.js";
import { type LoginTerms, loginTermsOf } from "./login.js";
import { type VariableContext, Variables } from "./variables.js";

const MAX_START_SECONDS = 86_400;

export type Converted = Marked & {
  secrets: HiddenValue[];
  tools: { include_tools?: string[]; exclude_tools?: string[] };
  timeoutMs?: number;
  startSeconds?: number;
  login?: LoginTerms;
  followsFolder: boolean;
  /** It runs in its project only because it is that project's entry: it names no folder and no relative path. */
  hasImpliedFolder: boolean;
};

/** One client's entry as a row's `server`, with its secrets set apart. */
export function convertEntry(raw: unknown, at: VariableContext): Converted {
  const fields = readEntryFields(raw);
  const hidden = new SecretExtractor();
  const variables = new Variables(at, hidden, Object.keys(fields.env ?? {}));
  const reader = { fields, at, hidden, variables };
  const url = fields.httpUrl || fields.url || fields.serverUrl;
  const isProcess = !url || (fields.command && fields.type === "stdio");
  const { server, basic } = isProcess ? processOf(reader) : remoteOf(url, reader);
  const login = isProcess
    ? undefined
    : loginTermsOf(fields, at.client, (text) => plain(variables.expand(text), "oauth"));
  const start = fields.startup_timeout_sec ?? (fields.startup_timeout_ms ?? 0) / 1000;
  const { renumber, used } = hidden.settle();
  const timeout = fields.timeout ?? (fields.tool_timeout_sec ?? 0) * 1000;
  const excluded = fields.disabled_tools ?? fields.excludeTools ?? fields.disabledTools;
  return {
    server: mapTexts(server, renumber),
    basic: basic && renumber(basic),
    secrets: used,
    tools: {
      // Gemini CLI allows a tool to be written with its arguments.
      include_tools: (fields.enabled_tools ?? fields.includeTools)
        ?.map((name) => name.replace(/\(.*/s, ""))
        .sort(),
      exclude_tools: excluded?.length ? excluded.toSorted() : undefined,
    },
    timeoutMs: timeout >= 1000 ? Math.min(Math.round(timeout), MAX_TIMEOUT_MS) : undefined,
    startSeconds: start > 0 ? Math.min(start, MAX_START_SECONDS) : undefined,
    login,
    followsFolder: variables.followsFolder,
    hasImpliedFolder: !fields.cwd && at.project !== undefined && !namesRelativePath(server, at.project),
  };
}

function namesRelativePath(server: ServerFields, folder: string): boolean {
  if ("url" in server) return false;
  return [...(server.args ?? []), ...Object.values(server.env ?? {})]
    .map((word) => word.replace(/^--[\w-]+=/, ""))
    .filter((word) => word !== "" && !isAbsolute(word) && !isMarked(word))
    .some((word) => /^\.|^[\w/-]+\.[a-z]\w*$/i.test(word) || existsSync(resolve(folder, word)));
}

/** `names` holds a vault name for each of the secrets. */
export function rowFieldsOf(
  { server, basic }: Marked,
  names: string[],
): { server: ServerFields; auth?: string } {
  return {
    server: mapTexts(server, (text) => withNames(text, names)),
    auth: basic && `basic:${withNames(basic, names).slice(2, -1)}`,
  };
}

function mapTexts(server: ServerFields, change: (text: string) => string): ServerFields {
  const each = (texts?: Record<string, string>): Record<string, string> | undefined =>
    texts && Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, change(text)]));
  return "url" in server
    ? { ...server, url: change(server.url), headers: each(server.headers) }
    : { ...server, args: server.args?.map(change), env: each(server.env) };
}

function processOf(reader: Reader): Marked {
  const { fields, at, hidden, variables } = reader;
  if (!fields.command?.trim()) throw unfit("It has neither a command nor a url.", "Correct the entry.");
  const line = variables.expandPath(fields.command.trim());
  // Cursor takes a whole command line here.
  const isLine = !fields.args?.length && /^\S+\s/.test(line) && !existsSync(resolve(at.project ?? "", line));
  const [program = "", ...words] = isLine ? wordsOf(line) : [line];
  const command = plain(program, "command");
  const args = [...words, ...(fields.args ?? []).map((arg) => variables.expandPath(arg, true))];
  const passedOn = /(?:docker|podman)(?:\.exe)?$/.test(command)
    ? args.filter((_, index) => /^(?:-e|--env)$/.test(args[index - 1] ?? ""))
    : [];
  // Clients pass these on only when they are set.
  const inherited = [...(fields.env_vars ?? []), ...passedOn]
    .filter((name) => at.env[name])
    .map((name): Pairs[0] => [name, variables.fromEnvironment(name)]);
  const env = [...inherited, ...envFileOf(reader), ...expanded(fields.env, variables)];
  const cwd = folderOf([command, ...args, ...env.map(([, value]) => value)], reader);
  const named = withoutSecrets(env, hidden);
  const isRelative = /[\\/]/.test(command) && !isAbsolute(command);
  return {
    server: {
      command: isRelative ? resolve(cwd ?? variables.folder, command) : command,
      args: args.length > 0 ? hidden.inArguments(args) : undefined,
      cwd,
      env: named,
    },
  };
}

function plain(text: string, field: string): string {
  if (!isMarked(text)) return text;
  throw unfit(
    `Its ${field} holds an input, a secret or a variable that is not set.`,
    "Set the variable, or write the value in the entry.",
  );
}

function folderOf(words: string[], { fields, at, variables }: Reader): string | undefined {
  if (fields.cwd) {
    const cwd = plain(variables.expandPath(fields.cwd), "cwd");
    return isAbsolute(cwd) ? resolve(cwd) : resolve(variables.folder, cwd);
  }
  if (at.project) return at.project;
  const values = words.map((word) => word.replace(/^--[\w-]+=/, "")).filter((word) => !isMarked(word));
  const paths = values.filter((word) => !isAbsolute(word) && /[\\/]|\.\w+$/.test(word));
  const found = at.folders.find((folder) => paths.some((path) => existsSync(resolve(folder, path))));
  if (found) {
    variables.followsFolder = true;
    return found;
  }
  return values.some((word) => /^\.\.?(?:$|[\\/])/.test(word)) ? variables.folder : undefined;
}

function envFileOf({ fields, variables }: Reader): Pairs {
  if (!fields.envFile) return [];
  const written = plain(variables.expandPath(fields.envFile), "envFile");
  const file = isAbsolute(written) ? written : resolve(variables.folder, written);
  try {
    const text = decodeTextFile(readFileSync(file));
    if (text === undefined) throw new Error("not text");
    return Object.entries(parseEnv(text.replaceAll("\0", ""))) as Pairs;
  } catch {
    throw unfit(`Its envFile ${file} cannot be read.`, "Make that file, or take envFile out of the entry.");
  }
}

function remoteOf(written: string, { fields, at, hidden, variables }: Reader): Marked {
  const [, scheme, user, host = "", path = "", query = ""] =
    /^(https?:\/\/)(?:([^/?#]*)@)?([^/?#]*)([^?#]*)(\?[^#]*)?/i.exec(variables.expand(written.trim())) ?? [];
  if (!scheme || isMarked(host) || !isUrl(scheme + host)) {
    throw unfit(
      "Its url is not an http or https address with a known host.",
      "Correct it, or set the variables that it names.",
    );
  }
  const bearer = fields.bearer_token_env_var
    ? variables.fromEnvironment(fields.bearer_token_env_var)
    : fields.bearer_token;
  const headers: Pairs = [
    ...expanded({ ...fields.headers, ...fields.http_headers }, variables),
    ...Object.entries(fields.env_http_headers ?? {}).map(([name, variable]): Pairs[0] => [
      name,
      variables.fromEnvironment(variable),
    ]),
    ...(bearer ? ([["authorization", `Bearer ${bearer}`]] as Pairs) : []),
  ];
  // VS Code's http, like Gemini CLI's url, falls back to SSE.
  const isHttp = fields.httpUrl || (fields.type?.endsWith("http") && at.client !== "vscode");
  const login = user && hidden.reveal(decoded(user.includes(":") ? user : `${user}:`, false));
  return {
    server: {
      url: new URL(scheme + host).origin + hidden.inPathAndQuery(path, query, decoded),
      transport: isHttp ? "http" : fields.type === "sse" ? "sse" : undefined,
      headers: withoutSecrets(
        headers.map(([name, text]) => [name.toLowerCase(), text]),
        hidden,
      ),
    },
    basic: user ? hidden.mark("user_and_password", login) : undefined,
  };
}

/** A server whose texts hold marks in place of its secrets. `basic` is the user and password of its URL. */
export type Marked = { server: ServerFields; basic?: string };

export type Reader = {
  fields: EntryFields;
  at: VariableContext;
  hidden: SecretExtractor;
  variables: Variables;
};
export type Pairs = [string, string][];

const expanded = (texts: EntryFields["env"], variables: Variables): Pairs =>
  Object.entries(texts ?? {}).flatMap(
    ([name, text]): Pairs => (text === null ? [] : [[name, variables.expand(text)]]),
  );

/** In order of name, so that two clients' spellings of one server come out alike. */
function withoutSecrets(pairs: Pairs, hidden: SecretExtractor): Record<string, string> | undefined {
  const sorted = [...new Map(pairs)].sort(([first], [second]) => (first < second ? -1 : 1));
  if (sorted.length === 0) return undefined;
  return Object.fromEntries(sorted.map(([name, text]) => [name, hidden.inValue(name, text)]));
}
