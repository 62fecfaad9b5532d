import { type Json, type JsonObject, objectOr } from "../json.js";
import { spend } from "../metering/meter.js";
import type { Variant, VariantReader } from "./variants.js";

/** The forms that a value can take, each as far as it is shown. */
export type Outline = Form[];

export interface Form {
  type?: string;
  values?: Json[];
  members?: Member[];
  each?: Outline;
  /** The names that first led to it. */
  path: string[];
  /** An object that is used twice, or inside itself, is one form, and is written once. */
  uses: number;
  /** Why a part is missing: for want of room here, or because the schema lacks it too. */
  cut?: "room" | "schema";
}

export type Member = { name: string; isRequired: boolean; schema: Json; outline: Outline };

const MOST_DEPTH = 10;
/** About what a type's name and its punctuation take. */
const TYPE_CHARS = 9;

/** An object with so few members, such as a page's cursor, is shown before the page's long items take the room. */
const FEW_MEMBERS = 4;
const ID = /^s?id$|_s?id$|[a-z]I[dD]$|^I[dD]$/;

/** `isRequired` holds if every member on the way here is. */
type Place = { path: string[]; depth: number; isRequired: boolean; isOneOfMany?: boolean };
type Waiting = Place & { form: Form; variant: Variant };
type Entry = [name: string, schema: Json];

/**
 * As much of a schema as fits in about `room` characters of TypeScript, a whole level before the next. What is
 * required may take half as much again.
 */
export function outlineOf(reader: VariantReader, schema: Json | undefined, room: number): Outline {
  const objects = new Map<Variant, Form>();
  let waiting: Waiting[] = [];
  let left = room;

  const outline = (node: Json | undefined, place: Place): Outline => {
    const variants = reader.read(node);
    const isOneOfMany = variants.filter(({ members }) => members).length > 1;
    return variants.map((variant) => formOf(variant, { ...place, isOneOfMany }));
  };

  /** An object's members wait for their level. A list is no level, so its items are outlined at once. */
  function formOf(variant: Variant, place: Place): Form {
    spend(20);
    left -= TYPE_CHARS;
    const { type, values, members, each, isCut } = variant;
    const known = objects.get(variant);
    if (known) {
      known.uses++;
      return known;
    }
    const form: Form = { type, path: place.path, uses: 1, cut: isCut ? "schema" : undefined };
    const hasRoom = place.depth < MOST_DEPTH && left > -2 * room;
    if (values) {
      form.values = shownValues(variant);
      left -= sum(form.values, charsOf);
      if (form.values.length < values.length) form.cut = "room";
    } else if (members) {
      objects.set(variant, form);
      form.cut = "room";
      if (hasRoom) waiting.push({ ...place, form, variant });
    } else if (each !== undefined) {
      if (hasRoom) form.each = outline(each, { ...place, depth: place.depth + 1 });
      else form.cut = "room";
    }
    return form;
  }

  /** Some of a long list of words still tell what it is about. Some of a list of numbers do not. */
  function shownValues({ type, values = [] }: Variant): Json[] {
    const shown = firstWithin(values, room / 8, charsOf);
    return type === "string" || shown.length === values.length ? shown : [];
  }

  const costOf = ([name, node]: Entry): number =>
    name.length + 3 + sum(reader.read(node), (variant) => TYPE_CHARS + sum(shownValues(variant), charsOf));

  /** All of an object's members, or a good part of them, or else only the id by which it is joined to others. */
  function chosen(all: Entry[], required: Set<string>, available: number): Entry[] {
    const wanted = all.toSorted(([one], [other]) => Number(required.has(other)) - Number(required.has(one)));
    const fitting = firstWithin(wanted, available, costOf);
    if (fitting.length === all.length || available > room / 2) return fitting;
    const id = all.find(([name], index) => name === "id" || (index === 0 && ID.test(name)));
    return id && left > -room / 2 ? firstWithin([id], 5 * TYPE_CHARS, costOf) : [];
  }

  function open({ form, variant, path, depth, isRequired: isReached }: Waiting): void {
    const all = [...(variant.members ?? [])].filter(([, node]) => !objectOr(node).writeOnly);
    spend(all.length);
    const required = new Set(variant.required);
    const shown = new Set(chosen(all, required, isReached && depth > 0 ? left + room / 2 : left));
    if (shown.size === all.length) form.cut = variant.isCut ? "schema" : undefined;
    if (shown.size === 0) return;
    form.members = all
      .filter((entry) => shown.has(entry))
      .map(([name, schema]) => {
        left -= name.length + 3;
        const isRequired = required.has(name);
        const place = { path: [...path, name], depth: depth + 1, isRequired: isReached && isRequired };
        return { name, isRequired, schema, outline: outline(schema, place) };
      });
  }

  reader.restart();
  const root = outline(schema, { path: [], depth: 0, isRequired: true });
  while (waiting.length > 0) {
    const level = waiting.sort((one, other) => rankOf(one) - rankOf(other));
    waiting = [];
    for (const next of level) if (left > -room / 2) open(next);
  }
  return root;
}

function rankOf({ variant, isRequired, isOneOfMany }: Waiting): number {
  const size = variant.members?.size ?? 0;
  if (isRequired) return isOneOfMany ? 2 : 1;
  return size <= FEW_MEMBERS && !isOneOfMany ? 0 : 2 + size;
}

const charsOf = (value: Json): number => String(value).length + 3;

const sum = <Item>(items: Item[], sizeOf: (item: Item) => number): number =>
  items.reduce((total, item) => total + sizeOf(item), 0);

function firstWithin<Item>(items: Item[], room: number, sizeOf: (item: Item) => number): Item[] {
  let used = 0;
  const end = items.findIndex((item) => {
    used += sizeOf(item);
    return used > room;
  });
  return end < 0 ? items : items.slice(0, end);
}

/** An outline as a JSON Schema of its own. `x-cut` marks an object or a list that has more to it. */
export function schemaOf(root: Outline): JsonObject {
  const names = new Map<Form, string>();
  const $defs: JsonObject = {};

  function write(outline: Outline): JsonObject {
    const schemas = outline.map((form) => (form.uses > 1 && form.members ? reference(form) : keywords(form)));
    if (schemas.length < 2) return schemas[0] ?? {};
    const arePlain = schemas.every((schema) => Object.keys(schema).join() === "type");
    return arePlain ? { type: [...new Set(outline.flatMap(({ type }) => type ?? []))] } : { anyOf: schemas };
  }

  function reference(form: Form): JsonObject {
    if (!names.has(form)) {
      const name = `T${names.size + 1}`;
      names.set(form, name);
      $defs[name] = keywords(form);
    }
    return { $ref: `#/$defs/${names.get(form)}` };
  }

  function keywords({ type, values, members = [], each, cut }: Form): JsonObject {
    if (values) return cut ? { type } : { enum: values };
    const required = members.flatMap(({ name, isRequired }) => (isRequired ? name : []));
    return {
      ...(type && { type }),
      ...(members.length > 0 && {
        properties: Object.fromEntries(members.map(({ name, outline }) => [name, write(outline)])),
      }),
      ...(required.length > 0 && { required }),
      ...(each && { [type === "array" ? "items" : "additionalProperties"]: write(each) }),
      ...(cut && { "x-cut": true }),
    };
  }

  const schema = write(root);
  return names.size > 0 ? { ...schema, $defs } : schema;
}
