import { compileCheck } from "../checks.js";
import { type Json, type JsonObject, parseStored, stringifyJson } from "../json.js";
import { compileSelect } from "../select.js";
import { readTurn } from "../syntax/model-turn.js";
import { scanTags } from "../syntax/tags.js";
import { compileValidator } from "../validation/validator.js";
import { type Redaction, Redactor } from "../vault/redactor.js";
import { type Budget, OVER_BUDGET, within } from "./meter.js";
import { tooMuchWork } from "./offload.js";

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
    const validate = await compileValidator(schema);
    return () => validate(value) ?? null;
  },

  /** Null when there is nothing to remove, which saves sending the value back. */
  redact: (redactions: Redaction[], value: Json) => () => {
    const redacted = new Redactor(redactions).json(value);
    return redacted === value ? null : { redacted };
  },
};

export type Jobs = typeof jobs;

export async function runJob(job: string, budget: Budget): Promise<string> {
  const [name, ...args] = parseStored<[keyof Jobs, ...Json[]]>(job);
  const result = within<unknown>(budget, await Reflect.apply(jobs[name], undefined, args));
  if (result === OVER_BUDGET) throw tooMuchWork(`takes too many steps (over ${budget.steps})`);
  return stringifyJson(result);
}
