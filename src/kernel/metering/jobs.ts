import { LRUCache } from "lru-cache";
import { compileCheck } from "../checks.js";
import { type Json, type JsonObject, parseStored, stringifyJson } from "../json.js";
import { compileSelect } from "../select.js";
import { readTurn } from "../syntax/model-turn.js";
import { scanTags } from "../syntax/tags.js";
import { compileValidator, type Validator } from "../validation/validator.js";
import { type Redaction, Redactor } from "../vault/redactor.js";
import { ifWithinBudget, JOB_STEPS, OVER_BUDGET } from "./meter.js";
import { tooMuchWork } from "./offload.js";

const validators = new LRUCache<string, Validator>({
  maxSize: 4_000_000,
  sizeCalculation: (_, schema) => schema.length,
});

/** The work whose cost a caller or an upstream chooses. Each loads what it needs, and gives the part to meter. */
const jobs = {
  select: (expression: string, value: Json) => () => compileSelect(expression)(value),

  scanTags: (text: string, maxTags: number) => () => scanTags(text, maxTags),

  readTurn: (text: string, maxTags: number) => () => readTurn(text, maxTags),

  async check(line: string, value: Json) {
    const check = await compileCheck(line);
    return () => check(value) ?? null;
  },

  async validate(schema: JsonObject, value: Json) {
    const text = stringifyJson(schema);
    const validate = validators.get(text) ?? (await compileValidator(schema));
    validators.set(text, validate);
    return () => validate(value) ?? null;
  },

  /** Null when there is nothing to remove, which saves sending the value back. */
  redact: (redactions: Redaction[], value: Json) => () => {
    const redacted = new Redactor(redactions).json(value);
    return redacted === value ? null : { redacted };
  },
};

export type Jobs = typeof jobs;

export async function runJob(job: string): Promise<string> {
  const [name, ...args] = parseStored<[keyof Jobs, ...Json[]]>(job);
  const result = ifWithinBudget<unknown>(await Reflect.apply(jobs[name], undefined, args));
  if (result === OVER_BUDGET) throw tooMuchWork(`takes too many steps (over ${JOB_STEPS})`);
  return stringifyJson(result);
}
