import type { Command } from "commander";
import type { Call } from "../../core/answer.js";
import { GrammarError, quoted } from "../../core/errors.js";
import { type Json, tryParseJson } from "../../core/json.js";
import type { Client } from "../client.js";
import { action, type Context, examples, repeated } from "../command.js";
import { rowPath, type ShownRow } from "../directory.js";
import { deliverResult, type ResultOptions } from "../result.js";

type CallOptions = ResultOptions & { arg?: string[]; shape?: boolean };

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
  const args = await argumentsOf(client, key, words, namedArguments(arg));
  const answer = await output.during(`Calling ${key}`, client.dispatch({ key, args, select, shape }));
  await deliverResult(context, answer);
  if (!output.json && answer.receipt) output.note(`receipt ${answer.receipt}, ${answer.ms} ms`);
}

function namedArguments(pairs: string[]): Map<string, Json> {
  const named = new Map<string, Json>();
  for (const pair of pairs) {
    const [, name, asJson, text = ""] = /^([^=]+?)(:?)=(.*)$/s.exec(pair) ?? [];
    if (name === undefined) throw badArguments("An --arg has no name.", "Write it as --arg name=value.");
    if (named.has(name)) {
      throw badArguments(
        `${quoted(name)} is named twice.`,
        `Name it once. A list is JSON, such as '["a","b"]'.`,
      );
    }
    const value = asJson ? tryParseJson(text) : text;
    if (value === undefined) {
      throw badArguments(
        `The value of ${quoted(name)} is not JSON.`,
        "Correct it, or write = in place of := for text.",
      );
    }
    named.set(name, value);
  }
  return named;
}

/** A call's arguments are all positional or all named, so a mix needs the row's order. */
async function argumentsOf(
  client: Client,
  key: string,
  words: string[],
  named: Map<string, Json>,
): Promise<Call["args"]> {
  if (named.size === 0) return words;
  if (words.length === 0) return Object.fromEntries(named);
  const { input_schema } = await client.get<ShownRow>(rowPath(key));
  const order = input_schema["x-arg-order"];
  const free = order.filter((name) => !named.has(name));
  if (words.length > free.length) {
    throw badArguments(
      `There are more arguments than the row takes (${order.join(", ") || "none"}).`,
      "Give each one once, and put quotes around a value that has spaces.",
    );
  }
  return Object.fromEntries([...words.map((word, index) => [free[index], word]), ...named]);
}

const badArguments = (message: string, fix: string): GrammarError =>
  new GrammarError("bad_arguments", message, fix);
