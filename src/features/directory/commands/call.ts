import type { Command } from "commander";
import { action, type Context, examples, repeated } from "../../../doors/cli/command.js";
import { asGiven, badArguments, type Given, namedValues } from "../../../doors/cli/pairs.js";
import { deliverResult, type ResultOptions } from "../../../doors/cli/result.js";
import type { Call } from "../../../kernel/answer.js";
import type { Json } from "../../../kernel/json.js";
import type { InputSchema } from "../../../kernel/row.js";
import { normalKey } from "./rows.js";

type CallOptions = ResultOptions & { arg?: string[]; shape?: boolean };

/** Any other word is converted the same way in `args` as in a body, so the row need not be read. */
const MAY_BE_JSON = /^(?:\s*[[{]|-?\d|true$|false$)/;

/**
 * @reference command call
 * To pass text that looks like JSON, write `--arg name:='"[1]"'`. A binary result goes into a pipe as its bytes.
 */
export function addCall(program: Command): void {
  program
    .command("call")
    .description("call a row and print its result")
    .argument("<key>", "the row's key, in any letter case")
    .argument("[args...]", "one argument for each shell word, in ARGS order")
    .option("--arg <name=value>", "name an argument; name:=value reads the value as JSON", repeated)
    .option("--select <jmespath>", "print only this part of the result")
    .option("--shape", "show the redacted request and run nothing")
    .option("-o, --output <file>", "save the result, binary or not")
    .addHelpText(
      "after",
      `
Each word is converted to its argument's type, so '["a","b"]' is a list where the row takes one.
Unnamed arguments fill the places that --arg leaves. Put -- before any that start with a dash.
${examples(
  "grammar call ECHO 'pipes | stay | as typed'",
  "grammar call DIR_SEARCH 'fetch a page' --arg limit=2 --select 'rows[].key'",
  "grammar call HTTP_FETCH https://example.com/logo.png --output logo.png",
  "grammar call ECHO -- --not-an-option",
)}`,
    )
    .action(action(call));
}

async function call(context: Context<CallOptions>, key: string, words: string[]): Promise<void> {
  const { client, output, options } = context;
  const { arg = [], select, shape } = options;
  const args = await argumentsOf(context, key, words, namedValues("--arg", arg));
  const answer = await output.during(`Calling ${key}`, client.dispatch({ key, args, select, shape }));
  await deliverResult(context, answer);
  if (!output.json && answer.receipt) output.note(`receipt ${answer.receipt}, ${answer.ms} ms`);
}

/** The row is read only when needed: for its order, in a mix of named and unnamed words, or for its types. */
async function argumentsOf(
  { client, settings }: Context<CallOptions>,
  key: string,
  words: string[],
  named: Map<string, Given>,
): Promise<Call["args"]> {
  const unnamed = words.map((word): Given => ({ word }));
  if (![...unnamed, ...named.values()].some(mayBeJson)) {
    if (named.size === 0) return words;
    if (words.length === 0)
      return Object.fromEntries([...named].map(([name, given]) => [name, asGiven(given)]));
  }
  const { input_schema } = await client.call("DIR_GET", { key: normalKey(key) });
  const order = input_schema["x-arg-order"];
  const free = order.filter((name) => !named.has(name));
  if (words.length > free.length) {
    throw badArguments(
      `There are more arguments than the row takes (${order.join(", ") || "none"}).`,
      "Give each one once, and put quotes around a value that has spaces.",
    );
  }
  const { bindArguments } = await import("../../../kernel/dispatch/bind.js");
  // A body cannot carry an empty word or a `:=` value, so each word is bound alone, as a body of one piece.
  const converted = (name: string, given: Given): Json | undefined => {
    if (!mayBeJson(given) || !order.includes(name)) return asGiven(given);
    const alone: InputSchema = { ...input_schema, "x-arg-order": [name] };
    return bindArguments(alone, { body: given.word }, { limits: settings.limits })[name];
  };
  const all = [...unnamed.map((given, index) => [free[index] ?? "", given] as const), ...named];
  return Object.fromEntries(all.map(([name, given]) => [name, converted(name, given)]));
}

const mayBeJson = (given: Given): given is { word: string } =>
  "word" in given && MAY_BE_JSON.test(given.word);

type AskOptions = { agent: string; output?: string };

export function addAsk(program: Command): void {
  program
    .command("ask")
    .description("have a model meet a request, and watch the rows that it calls")
    .argument("<words...>", "the request, in plain words")
    .option("--agent <key>", "the agent row to ask", "ROUTER")
    .option("-o, --output <file>", "save the answer")
    .addHelpText(
      "after",
      `
ROUTER uses the server's --model. With no server running, set GRAMMAR_MODEL.
${examples(
  'grammar ask "how much is in Stripe?"',
  "GRAMMAR_MODEL=ollama/llama3.2 grammar ask which tasks are open",
)}`,
    )
    .action(action(ask));
}

async function ask(context: Context<AskOptions>, words: string[]): Promise<void> {
  const { client, output, options } = context;
  const answering = client.watch({ key: options.agent, args: [words.join(" ")] }, ({ message }) => {
    if (message) output.note(`→ ${message}`);
  });
  const answer = await output.during(`Asking ${options.agent}`, answering);
  await deliverResult(context, answer);
  if (!output.json) output.note(`receipt ${answer.receipt}, ${answer.ms} ms`);
}
