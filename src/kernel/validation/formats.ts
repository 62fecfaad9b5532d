// Only the package's table of tests is loaded, which generates no code.
import { fullFormats } from "ajv-formats/dist/formats.js";
import { risk } from "../metering/meter.js";

type FormatTest = RegExp | ((value: string | number) => boolean) | true;

const FORMATS = new Map(
  Object.entries(fullFormats as Record<string, FormatTest | { type?: string; validate: FormatTest }>),
);

/** A format that is unknown, or is for another type, fits. */
export function fitsFormat(name: string | undefined, value: string | number): boolean {
  const format = FORMATS.get(name ?? "") ?? true;
  const { type = "string", validate } =
    typeof format === "object" && "validate" in format ? format : { validate: format };
  if (validate === true || type !== typeof value) return true;
  if (typeof value === "string") risk(name === "regex" ? value.length ** 2 / 64 : value.length);
  return validate instanceof RegExp ? validate.test(String(value)) : validate(value);
}
