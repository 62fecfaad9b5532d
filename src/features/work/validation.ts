import { type Caller, outOfScope } from "../../kernel/caller.js";
import { compileCheck } from "../../kernel/checks.js";
import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, stringifyJson, stringsIn } from "../../kernel/json.js";
import { isScriptRun } from "../../kernel/syntax/plan.js";
import type { Services } from "../../services.js";
import { namesUsedBy, WHOLE_REFERENCE } from "./evidence.js";
import { leaseScope } from "./leases.js";
import { type AcceptanceTest, checksOf, keyOf, type Spec } from "./spec.js";

/** In these functions' arguments, evidence would become a command or choose a row, on the creator's authority. */
const TAKES_CODE = ["local_exec", "dispatch", "dispatch_read", "receipt_replay"];
const READS_EVERYTHING = ["D1_QUERY", "LOCAL_EXEC"];

/** Refuses a task that could never pass, or that would lend more than its author has. Gives warnings. */
export async function validateSpec({ directory }: Services, author: Caller, spec: Spec): Promise<string[]> {
  const warnings: string[] = [];
  const steps = spec.setup ? [{ command: spec.setup }, ...spec.acceptance] : spec.acceptance;
  if (spec.setup) await validateTest({ command: spec.setup }, () => "setup");
  for (const [index, test] of spec.acceptance.entries())
    await validateTest(test, (part) => `acceptance.${index}.${part}`);
  for (const name of spec.evidence_required.filter((name) => /\W/.test(name))) {
    if (stringifyJson(spec.acceptance).includes(`$evidence.${name}`)) {
      throw invalidTest(
        `$evidence.${name} would be read only up to its first dash or dot.`,
        "Name it with letters, digits and underscores.",
      );
    }
  }
  for (const key of READS_EVERYTHING.filter((key) => leaseScope(spec).named.has(key))) {
    warnings.push(`With ${key} among its capabilities, a worker can read every task's hidden tests.`);
  }
  const tested = steps.map(keyOf);
  for (const key of new Set([...tested, ...leaseScope(spec).named])) {
    const row = await directory.catalog.find(key);
    if (!row) warnings.push(`No row has the key ${key} yet.`);
    if (!row || key === "WORK_GET") continue;
    const mayUse = tested.includes(key)
      ? author.mayCallUnasked(row.definition)
      : author.mayCall(row.definition);
    if (!mayUse) throw outOfScope(key);
    if (
      row.plan.kind === "exec" &&
      tested.includes(key) &&
      (row.definition.machine ?? undefined) !== spec.machine
    )
      warnings.push(`${key} runs on another computer than this task, so it cannot test the task's files.`);
    const takesCode = row.plan.kind === "fn" && !row.plan.args && TAKES_CODE.includes(row.plan.name);
    const isWholeQuery = (test: AcceptanceTest): boolean =>
      key === "D1_QUERY" && stringsIn(test.args).some((sql) => WHOLE_REFERENCE.test(sql));
    // Evidence is data in a script's input, if the test gives that by name.
    const isInScript = (test: AcceptanceTest): boolean =>
      isScriptRun(row.plan) &&
      namesUsedBy(isJsonObject(test.args) ? { ...test, args: { code: test.args.code } } : test).length > 0;
    const isCode = (test: AcceptanceTest): boolean =>
      (takesCode && namesUsedBy(test).length > 0) || isWholeQuery(test) || isInScript(test);
    if (spec.acceptance.some((test) => test.call === key && isCode(test))) {
      throw invalidTest(
        `Evidence in the arguments of ${key} would run as code.`,
        "Call the row itself, or use a command test, which gets evidence in variables.",
      );
    }
  }
  return warnings;
}

async function validateTest(test: AcceptanceTest, fieldOf: (part: string) => string): Promise<void> {
  for (const check of checksOf(test))
    await compileCheck(check).catch(({ message, fix }: GrammarError) => {
      throw invalidTest(message, fix, fieldOf("expect"));
    });
  if (checksOf(test).some((check) => check.includes("$evidence."))) {
    throw invalidTest(
      "A check cannot use $evidence, or the worker would write its own test.",
      "Put the evidence in args.",
      fieldOf("expect"),
    );
  }
  if (test.command?.includes("$evidence.")) {
    throw invalidTest(
      "A command gets evidence in variables, not as $evidence.name.",
      'Write "$EVIDENCE_NAME", in quotes.',
      fieldOf("command"),
    );
  }
  if (test.url && !/^(?:\$evidence\.\w+$|https?:\/\/[^/?#$\\]+(?:[/?#]|$))/i.test(test.url)) {
    throw invalidTest(
      "A test's url needs a fixed host, or must be one piece of evidence.",
      "Write https://host/path/$evidence.name, or $evidence.url.",
      fieldOf("url"),
    );
  }
}

const invalidTest = (message: string, fix: string, field?: string): GrammarError =>
  new GrammarError("invalid", message, fix, { argument: "acceptance", field });
