import { isJsonObject, type Json, textOf } from "../../../kernel/json.js";
import { propertyOf, type Schema, variantsOf, viewOf } from "../schema/schema.js";
import { exampleFor } from "./value.js";

/** XML cannot be trimmed as JSON can, so the description's own example may be longer. */
const MOST_OWN_CHARS = 900;

export const isXml = (mediaType: string): boolean =>
  /^(?:application|text)\/(?:[^;]*\+)?xml\s*(?:;|$)/i.test(mediaType);

/** One line of XML: the description's own, or else an example of the schema written by its `xml` keywords. */
export function xmlExample(schema: Schema, hints: Json[], maxChars: number): string {
  const { notes } = viewOf(schema);
  const own = [...hints, ...(notes?.examples ?? [])]
    .filter((hint) => typeof hint === "string")
    .map((text) =>
      text
        .trim()
        .replace(/>\s*\n\s*</g, "><")
        .replace(/\s*[\r\n\t]\s*/g, " "),
    )
    .find((text) => /^<.*>$/.test(text) && text.length <= MOST_OWN_CHARS);
  if (own) return own;
  const value = exampleFor(schema, {
    name: "body",
    hints: hints.filter((hint) => typeof hint === "object"),
    maxChars,
  });
  return elementOf(schema, notes?.name || "request", value, true);
}

const escaped = (value: Json): string =>
  textOf(value)
    .replace(/[&<>"]/g, (sign) => `&${{ "&": "amp", "<": "lt", ">": "gt" }[sign] ?? "quot"};`)
    .replace(/\p{Cc}+/gu, " ");

const asName = (text: string): string => text.replace(/[^\p{L}\d_.-]/gu, "_").replace(/^(?![\p{L}_])/u, "_");

/** A prefix is written only with its namespace, since an undeclared one is not well-formed. */
function namingOf(schema: Schema, fallback: string): { name: string; declaration: string } {
  const { name, prefix, namespace } = viewOf(schema).notes?.xml ?? {};
  const local = asName(typeof name === "string" ? name : fallback);
  if (typeof namespace !== "string") return { name: local, declaration: "" };
  return typeof prefix === "string"
    ? { name: `${asName(prefix)}:${local}`, declaration: ` xmlns:${asName(prefix)}="${escaped(namespace)}"` }
    : { name: local, declaration: ` xmlns="${escaped(namespace)}"` };
}

function elementOf(schema: Schema, fallback: string, value: Json, isRoot = false): string {
  const { name, declaration } = namingOf(schema, fallback);
  const variants = variantsOf(schema);
  const attributes = new Set([declaration]);
  let content = "";
  if (Array.isArray(value)) {
    const items = variants.find((view) => view.items)?.items ?? {};
    const itemName = isRoot ? viewOf(items).notes?.name || "item" : fallback;
    content = value.map((item) => elementOf(items, itemName, item)).join("");
    if (!isRoot && viewOf(schema).notes?.xml?.wrapped !== true) return content;
  } else if (isJsonObject(value)) {
    for (const [key, item = null] of Object.entries(value)) {
      const property = variants.map((view) => propertyOf(view, key)).find(Boolean) ?? {};
      if (viewOf(property).notes?.xml?.attribute === true) {
        const naming = namingOf(property, key);
        if (naming.name.includes(":")) attributes.add(naming.declaration);
        attributes.add(` ${naming.name}="${escaped(item ?? "")}"`);
      } else content += elementOf(property, key, item);
    }
  } else content = escaped(value ?? "");
  return `<${name}${[...attributes].join("")}>${content}</${name}>`;
}
