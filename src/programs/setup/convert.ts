import { Hidden, type HiddenValue, withNames } from "../../features/import/mcp/hidden.js";
import { MAX_TIMEOUT_MS } from "../../kernel/row.js";
import type { ServerFields } from "../../kernel/syntax/mcp-server.js";
import { processOf } from "./convert-process.js";
import { remoteOf } from "./convert-remote.js";
import { readEntryFields } from "./entry-fields.js";
import type { Marked } from "./reader.js";
import { type Surroundings, Variables } from "./variables.js";

export type Converted = Marked & {
  secrets: HiddenValue[];
  tools: { include_tools?: string[]; exclude_tools?: string[] };
  timeoutMs?: number;
  followsFolder: boolean;
};

/** One client's entry as a row's `server`, with its secrets set apart. */
export function convertEntry(raw: unknown, at: Surroundings): Converted {
  const fields = readEntryFields(raw);
  const hidden = new Hidden();
  const variables = new Variables(at, hidden, Object.keys(fields.env ?? {}));
  const reader = { fields, at, hidden, variables };
  const url = fields.httpUrl || fields.url || fields.serverUrl;
  const isProcess = !url || (fields.command && fields.type === "stdio");
  const { server, basic } = isProcess ? processOf(reader) : remoteOf(url, reader);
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
    followsFolder: variables.followsFolder,
  };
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
