import { z } from "zod";
import { parseArguments } from "../kernel/arguments.js";
import type { Capability } from "../kernel/capability.js";
import { bindArguments } from "../kernel/dispatch/bind.js";
import { lookupFor, type PreparedCall } from "../kernel/dispatch/runner.js";
import { GrammarError, quoted } from "../kernel/errors.js";
import { type JsonObject, member } from "../kernel/json.js";
import type { Limits } from "../kernel/limits.js";
import type { Functions } from "../kernel/rows/define.js";
import { type Row, SERVER } from "../kernel/rows/row.js";
import { inputSchemaOf } from "../kernel/rows/shipped.js";
import type { JsonTemplate } from "../kernel/syntax/template.js";
import { fillJson } from "../kernel/syntax/template.js";

const parsers = new WeakMap<Capability, z.ZodObject>();

export function functionCall(
  row: Row,
  plan: { name: string; args?: JsonTemplate[] },
  rowArgs: JsonObject,
  functions: Functions,
  limits: Limits,
): PreparedCall {
  const declared = functions.get(plan.name);
  if (!declared) {
    throw new GrammarError(
      "unavailable",
      `This server has no function ${quoted(plan.name)}.`,
      "Ask the owner to correct or delete the row.",
    );
  }
  let named = rowArgs;
  if (row.author !== SERVER) {
    const lookup = lookupFor(row, rowArgs);
    const values =
      plan.args?.map((template) => fillJson(template, lookup)) ??
      row.definition.input_schema["x-arg-order"].map((name) => member(rowArgs, name));
    const schema = inputSchemaOf(declared);
    const args = Object.fromEntries(
      values.map((value, index) => [schema["x-arg-order"][index] ?? `$${index + 1}`, value]),
    );
    named = bindArguments(schema, { args }, { limits });
  }
  const parser = parsers.get(declared) ?? z.strictObject(declared.args);
  parsers.set(declared, parser);
  const args = parseArguments(parser, named, declared.misfit ?? "bad_arguments");
  const shown = (): JsonObject =>
    Object.fromEntries(
      Object.entries(named).map(([name, value]) => [
        name,
        declared.secret?.includes(name) ? "[secret]" : value,
      ]),
    );
  const { reachesOutside = false, continues } = declared;
  return {
    shape: () => ({ function: plan.name, args: shown() }),
    reachesOutside: typeof reachesOutside === "function" ? reachesOutside(args) : reachesOutside,
    continues: continues && ((options) => continues(args, options)),
    withSecrets: () => (context) => declared.run(args, context),
  };
}
