import { type Command, Option } from "commander";
import { secondsOf } from "../../../doors/cli/times.js";
import { GrammarError } from "../../../kernel/errors.js";
import { type Json, type JsonObject, tryParseJson } from "../../../kernel/json.js";

/** A test's field, as one option gave it. */
export type TestFlag = { flag: string; field: string; value: Json };

const KINDS = ["command", "call", "url"];

/** Anything but a JSON list or object is a body. */
const argsOf = (text: string): Json => (/^\s*[[{]/.test(text) ? (tryParseJson(text) ?? text) : text);

/** Their order says which test each belongs to, so they are gathered in one list, the option `testFlags`. */
export function addTestFlags(command: Command): void {
  const add = (usage: string, help: string, read: (text: string) => Json = String, field?: string): void => {
    const option = new Option(usage, help);
    const flag = option.name();
    if (option.required) option.argParser(read);
    command.addOption(option).on(`option:${flag}`, () => {
      const given: TestFlag = { flag, field: field ?? flag, value: command.getOptionValue(flag) };
      command.setOptionValue("testFlags", [...(command.getOptionValue("testFlags") ?? []), given]);
    });
  };
  add("--command <line>", "a test: this exits with 0 in the workspace");
  add("--call <key>", "a test: this row succeeds");
  add("--url <url>", "a test: this address answers");
  add("--args <args>", "the call's arguments: a JSON list or object, or a body such as 'a|b'", argsOf);
  add("--expect <check>", "a check on the test's result; may be repeated");
  add("--invariant <text>", "what the test shows, in words");
  add("--layer <name>", "the part that is at fault if the test fails");
  add(
    "--timeout <time>",
    "how long the test may take, such as 90s",
    (text) => secondsOf(text) * 1000,
    "timeout_ms",
  );
  add("--hidden", "tell the worker only the test's invariant and verdict");
}

/** Each --command, --call or --url starts a test. Options before the first belong to the first. */
export function testsOf(flags: TestFlag[]): JsonObject[] {
  const hasKind = (test: JsonObject): boolean => KINDS.some((kind) => kind in test);
  let test: JsonObject = {};
  const tests = [test];
  for (const { flag, field, value } of flags) {
    if (KINDS.includes(field) && hasKind(test)) {
      test = {};
      tests.push(test);
    }
    if (field === "expect") test.expect = [test.expect ?? [], value].flat();
    else if (field in test) {
      throw new GrammarError(
        "bad_request",
        `--${flag} is given twice for one test.`,
        "Put each test's options after its --command, --call or --url.",
      );
    } else test[field] = value;
  }
  return tests.filter(hasKind);
}
