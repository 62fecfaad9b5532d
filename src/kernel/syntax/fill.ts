import { type Json, textOf } from "../json.js";
import type { JsonTemplate, Slot, TextTemplate } from "./template.js";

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
  const slots = template.filter((part) => typeof part !== "string");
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
