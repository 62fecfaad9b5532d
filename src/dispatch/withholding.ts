import type { Failure } from "../core/answer.js";
import {
  isJsonObject,
  type Json,
  type JsonObject,
  parseStored,
  stringifyJson,
  stringsIn,
} from "../core/json.js";
import { CREDENTIAL } from "../core/observer.js";
import { parseAuth } from "../syntax/auth.js";
import { WITHHELD } from "./call-tree.js";
import type { Fields } from "./secrecy.js";

// What a receipt may hold of a value. Each function gives back the very same value if it leaves nothing out.

/** The fields of a row or an import in which nobody would paste a key. */
const PLAIN_FIELD =
  /^(?:key|keys|type|name|path|provider|source|ontology|tier|effect|expected_hash|current_hash)$/;

export function withoutFields(value: Json, fields: Fields): Json {
  if (fields === "all") return WITHHELD;
  if (!isJsonObject(value)) return value;
  const present = fields.filter((name) => value[name] !== undefined);
  return present.length === 0
    ? value
    : { ...value, ...Object.fromEntries(present.map((name) => [name, WITHHELD])) };
}

export const textsOfFields = (value: Json, fields: Fields): string[] =>
  fields === "all"
    ? stringsIn(value)
    : fields.flatMap((name) => (isJsonObject(value) && typeof value[name] === "string" ? value[name] : []));

/** A token or owner key that is passed where none belongs must not be kept either. */
export function withoutCredentials(value: Json): Json {
  if (!stringsIn(value).some((text) => text.search(CREDENTIAL) !== -1)) return value;
  return parseStored(stringifyJson(value).replace(CREDENTIAL, WITHHELD));
}

/** Of a row that has not been accepted, only the fields that cannot hold a credential. `omit` gets the others. */
export function withoutUnchecked(given: Json, omit?: (value: Json) => void): Json {
  const omitted = (value: Json): Json => {
    omit?.(value);
    return WITHHELD;
  };
  if (!isJsonObject(given)) return omitted(given);
  const fields = Object.entries(given).map(([name, value = null]) => {
    if (name === "rows" && Array.isArray(value))
      return [name, value.map((row) => withoutUnchecked(row, omit))];
    return [name, PLAIN_FIELD.test(name) || stringsIn(value).length === 0 ? value : omitted(value)];
  });
  return Object.fromEntries(fields);
}

/** A batch is accepted though some of its rows are not. */
export function withoutSkipped(args: Json, keys: Json[], omit?: (value: Json) => void): Json {
  if (keys.length === 0 || !isJsonObject(args) || !Array.isArray(args.rows)) return args;
  const isAccepted = (row: Json): boolean =>
    isJsonObject(row) && typeof row.key === "string" && !keys.includes(row.key);
  return { ...args, rows: args.rows.map((row) => (isAccepted(row) ? row : withoutUnchecked(row, omit))) };
}

/** What can be seen to be a credential among a row's or an import's fields, whether or not they are accepted. */
export function pastedCredentials({ auth, url, rows }: JsonObject): string[] {
  return [
    ...(typeof auth === "string" && !isAuthForm(auth) ? [auth] : []),
    ...(typeof url === "string" && /\?.*=|^\w+:\/\/[^/]*@/.test(url) ? [url] : []),
    ...(Array.isArray(rows) ? rows.filter(isJsonObject).flatMap(pastedCredentials) : []),
  ];
}

function isAuthForm(auth: string): boolean {
  try {
    parseAuth(auth);
    return true;
  } catch {
    return false;
  }
}

/** That a call failed and where, with none of the texts that may quote what it was given. */
export function outlineOf({ ok, ran, error, status, step, line, column, step_receipt }: Failure): Failure {
  const fix = "Only the caller was told the cause, since it may hold a secret.";
  return { ok, ran, error, message: WITHHELD, fix, status, step, line, column, step_receipt };
}
