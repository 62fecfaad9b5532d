import { messageOf } from "../../core/errors.js";
import { type Json, parseNumber, tryParseJson } from "../../core/json.js";

/** Windows tools write UTF-16, with or without a byte order mark, and older editors write Windows-1252. */
function decode(bytes: Uint8Array): string {
  const [first, second] = bytes;
  if ((first === 0xff && second === 0xfe) || second === 0) return new TextDecoder("utf-16le").decode(bytes);
  if ((first === 0xfe && second === 0xff) || first === 0) return new TextDecoder("utf-16be").decode(bytes);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}

/** Reads JSON or YAML. Throws a plain error whose message says where the text is malformed. */
export async function parseDocument(bytes: Uint8Array): Promise<Json> {
  const text = decode(bytes);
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
  yaml.visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value === "bigint") scalar.value = parseNumber(scalar.value.toString());
    },
  });
  // An alias is shared and not copied, so honest descriptions can use very many of them.
  return document.toJS({ maxAliasCount: 100_000 }) as Json;
}
