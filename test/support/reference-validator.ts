import { Ajv2020 } from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { RE2JS } from "re2js";

/** Like ours, it leaves a pattern that needs backtracking to the upstream. */
function linear(pattern: string) {
  try {
    const compiled = RE2JS.compile(RE2JS.translateRegExp(pattern));
    return { test: (text: string) => compiled.test(text), toString: () => pattern };
  } catch {
    return { test: () => true, toString: () => pattern };
  }
}

/** Ajv, which our validator is compared with. */
export const ajv = new Ajv2020({
  strict: false,
  logger: false,
  validateSchema: false,
  addUsedSchema: false,
  ownProperties: true,
  inlineRefs: false,
  multipleOfPrecision: 6,
  code: { regExp: Object.assign(linear, { code: "linear" }), optimize: false },
});
addFormats.default(ajv);
ajv.addFormat("byte", true).addFormat("url", true);

/** Gives the deepest of Ajv's errors, or undefined for a value that fits. */
export function referenceValidator(schema: object) {
  const validate = ajv.compile(schema);
  ajv.removeSchema(schema);
  return (value: unknown) => {
    if (validate(value)) return undefined;
    const { instancePath, message } = (validate.errors ?? []).reduce((best, error) =>
      error.instancePath.length > best.instancePath.length ? error : best,
    );
    return { path: instancePath, message };
  };
}
