import type { Scalar } from "yaml";
import { messageOf } from "../../kernel/errors.js";
import { type Json, parseNumber, tryParseJson } from "../../kernel/json.js";
import { decodeTextFile } from "../../kernel/unicode.js";
import { restoreSpelling } from "./spelling.js";

/** Reads JSON or YAML. Throws a plain error whose message says where the text is malformed. */
export async function parseDocument(bytes: Uint8Array): Promise<Json> {
  const text = decodeTextFile(bytes);
  const json = /^\s*[{[]/.test(text) ? tryParseJson(text, Number.POSITIVE_INFINITY) : undefined;
  if (json !== undefined) return json;
  const yaml = await import("yaml");
  const document = yaml.parseDocument(text.replace(/\r\n?/g, "\n"), {
    intAsBigInt: true,
    merge: true,
    uniqueKeys: false,
    // Whatever version the file declares, dates and `no` stay text, as OpenAPI asks.
    schema: "core",
    resolveKnownTags: false,
    logLevel: "silent",
  });
  const [error] = document.errors;
  if (error) throw new Error(messageOf(error).replace(/:?\n.*/s, ""));
  const respelled: Scalar[] = [];
  yaml.visit(document, {
    Scalar(key, scalar) {
      if (typeof scalar.value === "bigint") scalar.value = parseNumber(scalar.value.toString());
      const isValue = key !== "key" && scalar.value !== null && typeof scalar.value !== "string";
      if (isValue && String(scalar.value) !== scalar.source) respelled.push(scalar);
    },
  });
  // An alias is shared and not copied, so honest descriptions can use very many of them.
  const toJson = (): Json => document.toJS({ maxAliasCount: 100_000 }) as Json;
  const value = toJson();
  for (const scalar of respelled) scalar.value = scalar.source;
  if (respelled.length > 0) restoreSpelling(value, toJson());
  return value;
}
