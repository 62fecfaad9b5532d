import { GrammarError, messageOf } from "../errors.js";
import { randomHex } from "../hash.js";
import { isJsonObject, type Json, parseJson, textOf } from "../json.js";

/** A place for the argument at an index from 0, or for a vault variable. */
export type Slot = { argument: number } | { secret: string };
export type TextTemplate = (string | Slot)[];

export type JsonTemplate =
  | { literal: Json }
  | { text: TextTemplate }
  /** A slot outside quotes, which takes a whole JSON value. */
  | { value: Slot }
  | { items: JsonTemplate[] }
  | { members: [TextTemplate, JsonTemplate][] };

const SLOT = String.raw`\$(?:(\$)|([1-9]\d*|[A-Z][A-Z0-9_]*)|\{([1-9]\d*|[A-Z][A-Z0-9_]*)\})`;

const slotNamed = (name: string): Slot =>
  /^\d/.test(name) ? { argument: Number(name) - 1 } : { secret: name };

/**
 * @reference format Templates
 * `$1` is an argument, `$NAME` a vault value and `$$` a dollar sign. Write `${1}` or `${NAME}` before a letter or
 * digit. A value is escaped for its place and never expanded again. A URL's host is always fixed.
 *
 * | Place | Written | An omitted argument |
 * |---|---|---|
 * | Path | `/items/$1`; an empty value, `.` and `..` are refused | Drops the last segment |
 * | Query | `?q=$1` | Drops the pair |
 * | JSON body | `{"text": "Hi $1", "count": $2}` | Drops a member that is only that argument |
 * | Form body | `form:name=$1&city=$2` | Drops the pair |
 * | Text body | Anything else | Is empty |
 * | Header | `auth: headers:{"X-Team":"$1"}` | Drops the header |
 *
 * A `fn` row's template is a JSON array of the function's arguments; without one they pass through. Each of the
 * server's rows is a function under its key in lower case.
 *
 * The target `exec` needs `--allow-exec`, and runs one program with no shell, otherwise as
 * [`LOCAL_EXEC`](rows.md#local_exec) does: `["GH_TOKEN=$GITHUB_TOKEN", "gh", "issue", "list", "--repo=$1"]`. Leading
 * `NAME=value` elements set the environment, the only place for a vault value. An omitted argument drops its element,
 * and a bare `$1` spreads an array. An element that starts with an argument may look like an option only after `--`.
 */

/** Reads `$1`, `$NAME` (also in braces) and `$$`. Any other dollar sign is plain text. */
export function parseText(source: string): TextTemplate {
  const template: TextTemplate = [];
  let position = 0;
  for (const found of source.matchAll(new RegExp(SLOT, "g"))) {
    template.push(source.slice(position, found.index), found[1] ?? slotNamed(found[2] ?? found[3] ?? ""));
    position = found.index + found[0].length;
  }
  return [...template, source.slice(position)].filter((part) => part !== "");
}

/** Parses the JSON once, around its slots, so that no value can ever change its structure. */
export function parseJsonTemplate(source: string): JsonTemplate {
  const marker = randomHex(8);
  const quotedSlots = source.replace(
    new RegExp(String.raw`"(?:[^"\\]|\\.)*"?|${SLOT}`, "gs"),
    (found, _, bare, braced) => ((bare ?? braced) ? `"${marker}${bare ?? braced}"` : found),
  );
  const build = (node: Json): JsonTemplate => {
    if (typeof node === "string") {
      return node.startsWith(marker)
        ? { value: slotNamed(node.slice(marker.length)) }
        : { text: parseText(node) };
    }
    if (Array.isArray(node)) return { items: node.map(build) };
    if (!isJsonObject(node)) return { literal: node };
    return {
      members: Object.entries(node).map(([name, item]) => [
        parseText(name.replace(marker, "$")),
        build(item ?? null),
      ]),
    };
  };
  try {
    return build(parseJson(quotedSlots));
  } catch (error) {
    throw new GrammarError(
      "invalid_row",
      `The template is not JSON: ${messageOf(error).replaceAll(marker, "$")}`,
      'Write JSON with "$1" inside a string, or $1 outside quotes for a whole value.',
    );
  }
}

export function slotsOfText(template: TextTemplate): Slot[] {
  return template.filter((part) => typeof part !== "string");
}

export function slotsOfJson(template: JsonTemplate): Slot[] {
  if ("text" in template) return slotsOfText(template.text);
  if ("value" in template) return [template.value];
  if ("items" in template) return template.items.flatMap(slotsOfJson);
  if ("literal" in template) return [];
  return template.members.flatMap(([name, item]) => [...slotsOfText(name), ...slotsOfJson(item)]);
}

export const secretsOfSlots = (slots: Slot[]): string[] => [
  ...new Set(slots.flatMap((slot) => ("secret" in slot ? slot.secret : []))),
];

/** A slot's value, or undefined for an optional argument that was left out. */
export type Lookup = (slot: Slot) => Json | undefined;

/** One pass, so a value is never expanded again. `encode` escapes a value for the place it lands in. */
export function fillText(
  template: TextTemplate,
  lookup: Lookup,
  encode: (text: string, slot: Slot) => string = (text) => text,
): string {
  return template
    .map((part) => {
      if (typeof part === "string") return part;
      const value = lookup(part);
      return value === undefined ? "" : encode(textOf(value), part);
    })
    .join("");
}

/** True when the template has slots and none has a value, so that its pair, header or element is dropped. */
export function isAbsent(template: TextTemplate, lookup: Lookup): boolean {
  const slots = slotsOfText(template);
  return slots.length > 0 && slots.every((slot) => lookup(slot) === undefined);
}

/** A member or item that is nothing but an absent argument is dropped. */
export function fillJson(template: JsonTemplate, lookup: Lookup): Json | undefined {
  if ("literal" in template) return template.literal;
  if ("value" in template) return lookup(template.value);
  if ("text" in template) {
    return template.text.length === 1 && isAbsent(template.text, lookup)
      ? undefined
      : fillText(template.text, lookup);
  }
  if ("items" in template) {
    return template.items.map((item) => fillJson(item, lookup)).filter((item) => item !== undefined);
  }
  return Object.fromEntries(
    template.members.map(([name, item]) => [fillText(name, lookup), fillJson(item, lookup)]),
  );
}
