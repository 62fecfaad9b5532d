// js-yaml is several times quicker than yaml, but refuses things that published descriptions hold: control characters,
// unknown tags, and `{{placeholders}}`. So it reads ordinary documents, and yaml reads the rest and words the errors.
import {
  CORE_SCHEMA,
  constructFromEvents,
  EVENT_ID,
  type Event,
  getScalarValue,
  intCoreTag,
  mergeTag,
  NOT_RESOLVED,
  parseEvents,
  SCALAR_STYLE,
  type ScalarEvent,
  YAMLException,
} from "js-yaml";
import type { Scalar } from "yaml";
import { messageOf } from "../../kernel/errors.js";
import { type Json, parseNumber } from "../../kernel/json.js";

/** `spelled` is the same document with values such as `1.10` left as text. It is absent if there are none. */
type Reading = { value: Json; spelled?: Json };

export const readYaml = async (text: string): Promise<Reading> => readOrdinaryYaml(text) ?? readAnyYaml(text);

/** Aliases may make an ordinary document this many times as large as it is written. */
const MOST_GROWTH = 10;

const SCHEMA = CORE_SCHEMA.withTags(mergeTag, {
  ...intCoreTag,
  resolve: (source) =>
    intCoreTag.checkPattern(source) ? parseNumber(BigInt(source).toString()) : NOT_RESOLVED,
});

const isRespelled = (value: unknown, source: string | undefined): boolean =>
  value !== null && typeof value !== "string" && String(value) !== source;

export function readOrdinaryYaml(source: string): Reading | undefined {
  try {
    const events = parseEvents(source, {});
    const respelled = respelledIn(events, source);
    if (!respelled) return undefined;
    const construct = () => constructFromEvents(events, { source, schema: SCHEMA, json: true }) as Json[];
    const [value, ...others] = construct();
    if (value === undefined || others.length > 0) return undefined;
    for (const scalar of respelled) scalar.style = SCALAR_STYLE.SINGLE_QUOTED;
    return { value, spelled: respelled.length > 0 ? construct()[0] : undefined };
  } catch (error) {
    if (error instanceof YAMLException) return undefined;
    throw error;
  }
}

/** The values that do not read back as written. Gives nothing for a tag, a null key, or aliases that grow too far. */
function respelledIn(events: Event[], source: string): ScalarEvent[] | undefined {
  const respelled: ScalarEvent[] = [];
  const sizes = new Map<string, number>();
  const outer: (typeof parent)[] = [];
  let parent = { isMapping: false, children: 0, anchor: "", sizeBefore: 0 };
  let size = 0;
  for (const event of events) {
    if (event.type === EVENT_ID.DOCUMENT) continue;
    if (event.type === EVENT_ID.POP) {
      if (parent.anchor) sizes.set(parent.anchor, size - parent.sizeBefore);
      parent = outer.pop() ?? parent;
      continue;
    }
    const isKey = parent.isMapping && parent.children++ % 2 === 0;
    const anchor = event.anchorStart < 0 ? "" : source.slice(event.anchorStart, event.anchorEnd);
    if (event.type === EVENT_ID.ALIAS) {
      size += isKey ? Number.POSITIVE_INFINITY : (sizes.get(anchor) ?? 1);
      if (size > MOST_GROWTH * events.length) return undefined;
      continue;
    }
    if (event.tagStart >= 0) return undefined;
    // Until a node ends, an alias of it would make a cycle.
    if (anchor) sizes.set(anchor, event.type === EVENT_ID.SCALAR ? 1 : Number.POSITIVE_INFINITY);
    if (event.type !== EVENT_ID.SCALAR) {
      outer.push(parent);
      parent = { isMapping: event.type === EVENT_ID.MAPPING, children: 0, anchor, sizeBefore: size };
    } else if (event.style === SCALAR_STYLE.PLAIN) {
      const written = getScalarValue(source, event);
      const { value } = SCHEMA.resolveImplicitScalarTag(written);
      if (isKey && value === null) return undefined;
      if (!isKey && isRespelled(value, written)) respelled.push(event);
    }
    size++;
  }
  return respelled;
}

export async function readAnyYaml(text: string): Promise<Reading> {
  const yaml = await import("yaml");
  const document = yaml.parseDocument(text, {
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
      if (key !== "key" && isRespelled(scalar.value, scalar.source)) respelled.push(scalar);
    },
  });
  // An alias is shared and not copied, so a high limit is safe, and real descriptions need it.
  const toJson = (): Json => document.toJS({ maxAliasCount: 100_000 }) as Json;
  const value = toJson();
  for (const scalar of respelled) scalar.value = scalar.source;
  return { value, spelled: respelled.length > 0 ? toJson() : undefined };
}
