import type { Json, JsonObject } from "../json.js";

/** One way in which a value misses a schema. */
export type Misfit = {
  /** A JSON Pointer to the part of the value. */
  path: string;
  message: string;
  /** The required member that is not there. */
  missing?: string;
  /** What is allowed, or the name that is not. */
  detail?: Json;
};

/** The names or indexes that keywords have covered. It is only kept beneath an `unevaluated` keyword. */
export type Covered = Set<string | number>;

export type Rule<Value = Json> = (value: Value, covered?: Covered) => Misfit | undefined;

export interface Compiler {
  rule(schema: Json | undefined): Rule;
  reference(ref: string): Rule;
  pattern(source: string): (text: string) => boolean;
}

/**
 * Makes each keyword's rule from its argument, whose type `schemaProblem` has checked. Rules run in the order of
 * their table.
 */
export type Keywords<Value> = Record<
  string,
  (argument: never, schema: JsonObject, compiler: Compiler) => Rule<Value> | undefined
>;

export const misfit = (message: string, more?: Partial<Misfit>): Misfit => ({ path: "", message, ...more });

/** A rule that is one test. */
export function must<Value>(message: string, fits: (value: Value) => boolean, detail?: Json): Rule<Value> {
  return (value) => (fits(value) ? undefined : misfit(`must ${message}`, { detail }));
}

/** The first misfit that any of the parts gives. */
export function firstOf<Part>(
  parts: Iterable<Part>,
  check: (part: Part) => Misfit | undefined,
): Misfit | undefined {
  for (const part of parts) {
    const found = check(part);
    if (found) return found;
  }
  return undefined;
}
