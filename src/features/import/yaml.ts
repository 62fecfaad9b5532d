import { parseDocument, type Scalar, visit } from "yaml";
import { messageOf } from "../../kernel/errors.js";
import { type Json, parseNumber } from "../../kernel/json.js";

/** `spelled` is the same document with values such as `1.10` left as text. It is absent if there are none. */
type Reading = { value: Json; spelled?: Json };

const isRespelled = (value: unknown, source: string | undefined): boolean =>
  value !== null && typeof value !== "string" && String(value) !== source;

export function readYaml(text: string): Reading {
  const document = parseDocument(text, {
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
  visit(document, {
    Scalar(key, scalar) {
      if (typeof scalar.value === "bigint") scalar.value = parseNumber(scalar.value.toString());
      if (key !== "key" && isRespelled(scalar.value, scalar.source)) respelled.push(scalar);
    },
  });
  // An alias is shared and not copied, so a high limit is safe, and real descriptions need it.
  const toJson = (): Json => document.toJS({ maxAliasCount: 100_000 }) as Json;
  const value = toJson();
  for (const scalar of respelled) scalar.value = scalar.source;
  return { value, spelled: respelled.length > 0 ? toJson() : undefined };
}
