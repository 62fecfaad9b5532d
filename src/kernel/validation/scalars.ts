import { spend } from "../metering/meter.js";
import { fitsFormat } from "./formats.js";
import { type Keywords, must } from "./rule.js";

type Numeric = number | bigint;

/** Decimal fractions are inexact, so 0.3 is not quite three times 0.1. */
const TOLERANCE = 1e-6;

function isMultiple(value: Numeric, unit: Numeric): boolean {
  if (typeof value === "bigint" && Number.isInteger(Number(unit))) {
    spend(1000);
    return value % BigInt(unit) === 0n;
  }
  const times = Number(value) / Number(unit);
  return !Number.isFinite(times) || Math.abs(Math.round(times) - times) <= TOLERANCE;
}

export const FOR_NUMBERS: Keywords<Numeric> = {
  maximum: (limit: Numeric) => must(`be <= ${limit}`, (value) => value <= limit),
  minimum: (limit: Numeric) => must(`be >= ${limit}`, (value) => value >= limit),
  exclusiveMaximum: (limit: Numeric) => must(`be < ${limit}`, (value) => value < limit),
  exclusiveMinimum: (limit: Numeric) => must(`be > ${limit}`, (value) => value > limit),
  multipleOf: (unit: Numeric) => must(`be multiple of ${unit}`, (value) => isMultiple(value, unit)),
  format: (name: string) => must(`match format "${name}"`, (value) => fitsFormat(name, Number(value))),
};

function codePointsIn(text: string): number {
  spend(text.length / 16);
  let count = 0;
  for (let at = 0; at < text.length; count++) at += (text.codePointAt(at) as number) > 0xffff ? 2 : 1;
  return count;
}

export const FOR_STRINGS: Keywords<string> = {
  maxLength: (limit: number) =>
    must(
      `NOT have more than ${limit} characters`,
      (text) => text.length <= limit || codePointsIn(text) <= limit,
    ),
  minLength: (limit: number) =>
    must(
      `NOT have fewer than ${limit} characters`,
      (text) => text.length / 2 >= limit || codePointsIn(text) >= limit,
    ),
  pattern: (source: string, _, { pattern }) => must(`match pattern "${source}"`, pattern(source)),
  // These two say little more than that the value is a string, and their expressions overflow on long text.
  format: (name: string) =>
    name === "byte" || name === "url"
      ? undefined
      : must(`match format "${name}"`, (text) => fitsFormat(name, text)),
};
