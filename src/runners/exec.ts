import { badArgument } from "../kernel/dispatch/bind.js";
import { argumentName, lookupFor, type PreparedCall } from "../kernel/dispatch/runner.js";
import type { Executors } from "../kernel/host/executor.js";
import { type JsonObject, textOf } from "../kernel/json.js";
import type { Limits } from "../kernel/limits.js";
import { requireProcesses, resultOfProcess } from "../kernel/process-result.js";
import type { Row } from "../kernel/rows/row.js";
import type { ExecTemplate } from "../kernel/syntax/plan.js";
import { fillText, isAbsent } from "../kernel/syntax/template.js";
import type { Secrets } from "../kernel/vault/secrets.js";

const END_OF_OPTIONS = ["--", "--end-of-options"];

/** One program, with no shell: each argument is one element of its vector, whatever it holds. */
export function programCall(
  row: Row,
  command: ExecTemplate,
  args: JsonObject,
  executors: Executors,
  limits: Limits,
): PreparedCall {
  const argv = vectorOf(row, command, args);
  const environment = (secrets?: Secrets): Record<string, string> =>
    Object.fromEntries(
      command.env.map(([name, value]) => [name, fillText(value, lookupFor(row, args, secrets))]),
    );
  return {
    shape: () => ({ argv, env: environment() }),
    reachesOutside: row.definition.effect !== "read",
    withSecrets(secrets) {
      const env = environment(secrets);
      return async ({ signal, machine, cwd, isTest, machineTimeoutMs }) => {
        const runProcess = requireProcesses(await executors.on(machine));
        return resultOfProcess(
          await runProcess({
            command: { argv },
            env,
            cwd,
            isTest,
            machineTimeoutMs,
            sandbox: command.sandbox,
            signal,
          }),
          limits,
        );
      };
    },
  };
}

function vectorOf(row: Row, command: ExecTemplate, args: JsonObject): string[] {
  const lookup = lookupFor(row, args);
  const argv = [command.program];
  let optionsEnded = false;
  for (const word of command.args) {
    const template = Array.isArray(word) ? word : [word];
    if (isAbsent(template, lookup)) continue;
    const whole = Array.isArray(word) ? undefined : lookup(word);
    const elements = Array.isArray(whole) ? whole.map(textOf) : [fillText(template, lookup)];
    const [first] = template;
    if (typeof first === "string") optionsEnded ||= template.length === 1 && END_OF_OPTIONS.includes(first);
    else if (
      first &&
      !optionsEnded &&
      !isChosenByAuthor(row, argumentName(row, first)) &&
      elements.some(looksLikeOption)
    ) {
      throw badArgument(
        argumentName(row, first),
        'starts with a dash, so the program would take it for an option (a "--" in the template allows it)',
      );
    }
    argv.push(...elements);
  }
  return argv;
}

const looksLikeOption = (element: string): boolean => /^-(?:-|[^\s\d.])/.test(element);

const isChosenByAuthor = (row: Row, name: string): boolean =>
  row.definition.input_schema.properties[name]?.enum !== undefined;
