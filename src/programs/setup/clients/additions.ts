import { isJsonObject, type JsonObject } from "../../../kernel/json.js";

/** What says how to reach the server. Other fields, such as timeouts and approvals, are the user's. */
const OUR_FIELD =
  /^(?:type|command|args|env|env_vars|cwd|url|httpUrl|headers|http_headers|bearer_token_env_var)$/;
const OUR_VARIABLE = /^(?:GRAMMAR_|TERMINAL_KEY$)/;

const omit = (table: JsonObject, names: RegExp): JsonObject =>
  Object.fromEntries(Object.entries(table).filter(([name]) => !names.test(name)));

/** A new entry, with the fields and variables that the user added to the one it replaces. */
export function keepingAdditions(entry: JsonObject, earlier: JsonObject): JsonObject {
  const merged = { ...entry, ...omit(earlier, OUR_FIELD) };
  if (!isJsonObject(entry.env) || !isJsonObject(earlier.env)) return merged;
  return { ...merged, env: { ...omit(earlier.env, OUR_VARIABLE), ...entry.env } };
}
