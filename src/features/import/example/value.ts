import { isJsonObject, type Json, type JsonObject, member, tryParseJson } from "../../../kernel/json.js";
import {
  isReadOnly,
  propertyOf,
  requiredOf,
  type Schema,
  typeOf,
  variantsOf,
  viewOf,
} from "../schema/schema.js";
import { wordsOf } from "../text.js";
import { countedJson } from "../work-limit.js";
import { fits, memberSchema } from "./fits.js";
import { textsMatching } from "./pattern.js";

interface ExampleOptions {
  /** The member's name, which suggests what to make up. */
  name: string;
  /** The description's own examples of this value, best first. */
  hints: Json[];
  /** Optional members are dropped to stay within this length. */
  maxChars: number;
}

const MOST_DEPTH = 10;
const MOST_STEPS = 2000;
const MOST_ITEMS = 100;
/** Names of the member that usually carries the point of a call, though it is optional. */
const MAIN_MEMBER = /^(?:text|message|content|body|name|title|query|q)$/i;

const sizeOf = (value: Json): number => countedJson(value).length;

/** A value for a schema: the description's own example, trimmed and corrected as needed, or a made-up one. */
export function exampleFor(schema: Schema, options: ExampleOptions): Json {
  return new ExampleMaker().make(schema, options, 0);
}

class ExampleMaker {
  private steps = 0;

  /** The schemas that are being filled in, to stop the recursion when one contains itself. */
  private readonly entered = new Set<Schema>();

  make(schema: Schema, options: ExampleOptions, depth: number): Json {
    const isEndless = options.hints.length === 0 && this.entered.has(schema);
    if (isEndless || depth > MOST_DEPTH || ++this.steps > MOST_STEPS) return null;
    this.entered.add(schema);
    const value = this.best(schema, options, depth);
    this.entered.delete(schema);
    return value;
  }

  private best(schema: Schema, options: ExampleOptions, depth: number): Json {
    let fallback: Json | undefined;
    for (const candidate of this.candidates(schema, options, depth)) {
      if (candidate !== "" && candidate !== null && fits(schema, candidate)) {
        if (!isAmbiguous(schema, candidate)) return candidate;
        if (fallback === undefined || !fits(schema, fallback)) fallback = candidate;
      }
      fallback ??= candidate;
    }
    return fallback ?? null;
  }

  private *candidates(schema: Schema, options: ExampleOptions, depth: number): Generator<Json> {
    const variants = variantsOf(schema);
    for (const hint of [...options.hints, ...(viewOf(schema).notes?.examples ?? [])]) {
      const suited = variants.filter((view) => fits(view, hint));
      for (const view of suited.length > 0 ? suited : variants)
        yield* this.adapted(view, hint, options, depth);
    }
    for (const view of variants) {
      for (const hint of [...(view.notes?.examples ?? []), view.notes?.default ?? null]) {
        yield* this.adapted(view, hint, options, depth);
      }
      const type = typeOf(view);
      if (view.enum) yield* view.enum;
      else if (type === "object") yield this.object(view, undefined, options, depth);
      else if (type === "array") yield* [this.array(view, [], options, depth), []];
      else yield* scalarsFor(view, type, options.name);
    }
  }

  /** Examples are often of the wrong type: JSON in a string, a number for a string, one item for a list. */
  private *adapted(view: Schema, hint: Json, options: ExampleOptions, depth: number): Generator<Json> {
    const type = typeOf(view);
    const isText = type === "string" || type === undefined;
    const value = typeof hint === "string" && !isText ? (tryParseJson(hint) ?? hint) : hint;
    if (value === null) return;
    if (type === "array") yield this.array(view, Array.isArray(value) ? value : [value], options, depth);
    else if (type === "object") {
      if (isJsonObject(value)) yield this.object(view, value, options, depth);
    } else if (sizeOf(value) <= Math.max(options.maxChars, 100)) {
      // A text that is a whole argument goes on EX's one line as it is.
      if (typeof value === "string") {
        if (depth > 1 || !/\p{Cc}/u.test(value.trim())) yield value.trim();
      } else yield type === "string" && typeof value !== "object" ? String(value) : value;
    }
  }

  private array(view: Schema, hints: Json[], options: ExampleOptions, depth: number): Json[] {
    const least = Math.min(Math.max(view.minItems ?? 1, view.prefixItems?.length ?? 1), MOST_ITEMS);
    const items: Json[] = [];
    for (
      let index = 0;
      index < Math.min(Math.max(least, hints.length), view.maxItems ?? MOST_ITEMS);
      index++
    ) {
      const schema = view.prefixItems?.[index] ?? view.items ?? {};
      const maxChars = options.maxChars - sizeOf(items);
      if (index >= least && sizeOf(hints[index] ?? null) > maxChars / 2) break;
      const unlike = view.uniqueItems && index > 0 ? { allOf: [schema], not: { enum: [...items] } } : schema;
      const spare = index > 0 ? [index + 1] : [];
      items.push(
        this.make(
          unlike,
          { ...options, hints: [...hints.slice(index, index + 1), ...spare], maxChars },
          depth + 1,
        ),
      );
    }
    return items;
  }

  private object(
    view: Schema,
    hint: JsonObject | undefined,
    options: ExampleOptions,
    depth: number,
  ): JsonObject {
    const members = new Map<string, Json>();
    const charsLeft = (): number => options.maxChars - sizeOf(Object.fromEntries(members));
    const valueFor = (name: string): Json => {
      const given = hint && member(hint, name);
      const hints = given === undefined ? [] : [given];
      return this.make(
        memberSchema(view, name) ?? {},
        { name, hints, maxChars: charsLeft() - name.length - 10 },
        depth + 1,
      );
    };
    const addIfItFits = (name: string): void => {
      const schema = memberSchema(view, name);
      if (members.has(name) || isReadOnly(schema) || (view.properties && !propertyOf(view, name))) return;
      const isNeeded = members.size < (view.minProperties ?? (depth < 3 ? 1 : 0));
      const given = hint && member(hint, name);
      if (!isNeeded && typeof given === "string" && depth === 0 && given.trim().includes("\n")) return;
      if (!isNeeded && charsLeft() < name.length + 10) return;
      const value = valueFor(name);
      if (
        value !== null &&
        fits(schema ?? {}, value) &&
        (isNeeded || name.length + sizeOf(value) <= charsLeft())
      ) {
        members.set(name, value);
      }
    };
    for (const name of requiredOf(view)) members.set(name, valueFor(name));
    const declared = Object.keys(view.properties ?? {});
    const wanted = hint
      ? Object.keys(hint).filter((name) => hint[name] !== null)
      : declared.filter((name) => MAIN_MEMBER.test(name)).slice(0, 1);
    for (const name of wanted) addIfItFits(name);
    // An empty object is a useless example, so an object near the top gets one member.
    for (const name of declared.length > 0 || !view.minProperties ? declared : ["key"]) {
      if (members.size < (view.minProperties ?? (depth < 3 ? 1 : 0))) addIfItFits(name);
    }
    return Object.fromEntries(members);
  }
}

/** A strict API refuses a value that suits several alternatives of a `oneOf`. */
const isAmbiguous = (schema: Schema, value: Json): boolean =>
  (viewOf(schema).oneOf?.filter((branch) => fits(branch, value)).length ?? 0) > 1;

const URL_EXAMPLE = "https://example.com/";

/** Example texts by format, or else by the last word of a member's name. */
const TEXTS = new Map(
  Object.entries({
    "date-time": "2025-01-31T12:00:00Z",
    date: "2025-01-31",
    time: "12:00:00Z",
    duration: "P1D",
    email: "user@example.com",
    hostname: "example.com",
    domain: "example.com",
    ipv4: "192.0.2.1",
    ip: "192.0.2.1",
    ipv6: "2001:db8::1",
    uri: URL_EXAMPLE,
    url: URL_EXAMPLE,
    uuid: "3fa85f64-5717-4562-b3fc-2c963f66afa6",
    byte: "aGVsbG8=",
    "json-pointer": "/name",
    "relative-json-pointer": "0/name",
    id: "123",
    text: "Hello",
    message: "Hello",
    content: "Hello",
  }),
);
const MOST_PADDING = 2000;

/** Made-up values that may suit a view, the most readable first. */
function* scalarsFor(view: Schema, type: string | undefined, name: string): Generator<Json> {
  if (type === "boolean") yield* [true, false];
  else if (type === "integer" || type === "number") yield* numbersFor(view, type);
  else {
    const text = TEXTS.get(view.format ?? "") ?? TEXTS.get(wordsOf(name).at(-1) ?? "") ?? "example";
    yield text.padEnd(Math.min(view.minLength ?? 0, MOST_PADDING), "x").slice(0, view.maxLength);
    if (view.pattern !== undefined) yield* ["123", ...textsMatching(view.pattern)];
  }
}

function numbersFor(view: Schema, type: string): number[] {
  const least = view.minimum ?? view.exclusiveMinimum;
  const most = view.maximum ?? view.exclusiveMaximum;
  const step = view.multipleOf ?? 1;
  const numbers = [step];
  if (least !== undefined)
    numbers.push(Math.ceil(least / step) * step, (Math.floor(least / step) + 1) * step);
  if (most !== undefined) numbers.push(Math.floor(most / step) * step, (Math.ceil(most / step) - 1) * step);
  if (type === "number" && least !== undefined && most !== undefined) numbers.push((least + most) / 2);
  return numbers;
}
