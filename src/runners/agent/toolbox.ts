import type { LanguageModelV3FunctionTool, LanguageModelV3ToolCall } from "@ai-sdk/provider";
import { type Answer, type Call, failureOf } from "../../kernel/answer.js";
import type { Caller } from "../../kernel/caller.js";
import type { CallContext } from "../../kernel/context.js";
import { ambiguousTag } from "../../kernel/dispatch/dispatcher.js";
import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type JsonObject, stringifyJson, textOf, tryParseJson } from "../../kernel/json.js";
import type { Limits } from "../../kernel/limits.js";
import type { Directory } from "../../kernel/rows/directory.js";
import type { Row } from "../../kernel/rows/row.js";
import { holdsTag, normalized } from "../../kernel/syntax/model-turn.js";
import { formatTag, type IgnoredTag, type Tag } from "../../kernel/syntax/tags.js";
import { callableRows, toolsOf, usualRows } from "../../kernel/tools/listing.js";
import { withOwnNames } from "../../kernel/tools/schema.js";
import { asData } from "./prompt.js";
import { unmarkIntegers } from "./transport.js";

const SHOWN_CHARS = 200;

/** The rows that one agent may call. Each call gives the text that the model reads. */
export class Toolbox {
  readonly seen = new SeenResults();
  /** The receipt of each row's last call, where that was refused for its arguments. */
  private readonly badCalls = new Map<string, string | undefined>();

  constructor(
    private readonly parts: { directory: Directory; limits: Limits },
    private readonly context: CallContext,
    /** The agent's caller, cut down to its TOOLS. */
    private readonly caller: Caller,
    private readonly signal: AbortSignal,
  ) {}

  async tools(): Promise<LanguageModelV3FunctionTool[]> {
    const { directory } = this.parts;
    const rows = usualRows(directory, await callableRows(directory, this.caller), true);
    return (await toolsOf(directory, rows)).map(({ name, description, inputSchema }) => ({
      type: "function",
      name,
      description,
      inputSchema: inputSchema as LanguageModelV3FunctionTool["inputSchema"],
    }));
  }

  /** The first of these that names a callable row. The others are only words in brackets. */
  async firstCallable(strays: IgnoredTag[]): Promise<IgnoredTag | undefined> {
    if (strays.length === 0) return undefined;
    const rows = await callableRows(this.parts.directory, this.caller);
    return strays.find((stray) => rows.some(({ key }) => key === stray.key.toUpperCase()));
  }

  async repeatedAmong(tags: Tag[]): Promise<Tag[]> {
    const rows = await Promise.all(tags.map(({ key }) => this.parts.directory.catalog.find(key)));
    return tags.filter((tag, index) => this.seen.isRepeated(tag, rows[index]));
  }

  async callByTag({ key, body, surplusCloser }: Tag): Promise<string> {
    return this.show(key, surplusCloser ? failureOf(ambiguousTag(key)) : await this.call({ key, body }));
  }

  async callNatively({ toolName: key, input }: LanguageModelV3ToolCall): Promise<string> {
    const given = argumentsIn(input, this.parts.limits);
    if (!given) return this.show(key, failureOf(notAnObject()));
    const row = await this.parts.directory.catalog.find(key.toUpperCase());
    const args = withOwnNames(given, row?.definition.input_schema["x-arg-order"] ?? []);
    return this.show(key, await this.call({ key, args }));
  }

  private async call(call: Call): Promise<Answer> {
    const { context, caller, signal, badCalls } = this;
    signal.throwIfAborted();
    const { key, given } = targetOf(call);
    context.progress({ message: `${key} ${given}`.replace(/\s+/g, " ").slice(0, SHOWN_CHARS).trim() });
    const answer = await context.call(
      { ...call, repairs: badCalls.get(key) },
      { caller, cancelSignal: signal },
    );
    this.seen.addAnswer(key, answer);
    if (!answer.ok) context.progress({ message: `${key} failed (${answer.error}): ${answer.message}` });
    // Beneath a lent step the caller cannot read its receipts, and so cannot name one as repaired.
    const hadBadArguments = !answer.ok && answer.error === "bad_arguments" && !context.lentBy;
    badCalls.set(key, hadBadArguments ? answer.receipt : undefined);
    return answer;
  }

  private show(key: string, answer: Answer): string {
    return asData(key, answer, this.parts.limits.model_result_chars);
  }
}

/** A native call's arguments, or undefined when the model wrote something other than a JSON object. */
export function argumentsIn(input: string, limits: Limits): JsonObject | undefined {
  try {
    const parsed = tryParseJson(unmarkIntegers(input).trim() || "{}", {
      ...limits,
      maxValues: limits.request_values,
    });
    return isJsonObject(parsed) ? parsed : undefined;
  } catch {
    return undefined;
  }
}

/** The row that a call is meant for, seen through a DISPATCH wrapper. */
function targetOf({ key, body, args }: Call): { key: string; given: string } {
  const isWrapped = /^DISPATCH(?:_READ)?$/i.test(key) && isJsonObject(args) && typeof args.key === "string";
  return isWrapped
    ? { key: String(args.key).toUpperCase(), given: stringifyJson(args.args ?? {}) }
    : { key: key.toUpperCase(), given: body ?? stringifyJson(args) };
}

const notAnObject = (): GrammarError =>
  new GrammarError(
    "bad_arguments",
    "The call's arguments are not a JSON object that can be read.",
    "Call again, with one object of arguments by name.",
  );

const DIRECTORY_READS = ["DIR_SEARCH", "DIR_GET", "DIR_LIST"];

/** `normal` is made on first use, since most models never write a tag. */
type Seen = { text: string; normal?: string; isDirectory: boolean };

/** All that a model has been given as data. A tag that it repeats from there is a quotation, and must not run. */
class SeenResults {
  private readonly seen: Seen[] = [];

  addText(text: string, isDirectory = false): void {
    this.seen.push({ text, isDirectory });
  }

  /** The whole answer counts, since the model can read on past where it was cut short. */
  addAnswer(key: string, answer: Answer): void {
    if (answer.ok) {
      this.addText(textOf(answer.result), DIRECTORY_READS.includes(key));
      if (answer.headers) this.addText(textOf(answer.headers));
    } else {
      this.addText(textOf({ ...answer, ex: undefined }));
      this.addText(textOf(answer.ex ?? ""), true);
    }
  }

  /** The directory shows a row's example to be followed, so that of a row which only reads is let through. */
  isRepeated(tag: Tag, row: Row | undefined): boolean {
    const isExample = row?.definition.effect === "read" && row.usage().ex === formatTag(tag.key, tag.body);
    return this.seen.some((each) => {
      if (isExample && each.isDirectory) return false;
      each.normal ??= normalized(each.text);
      return holdsTag(each.normal, tag);
    });
  }
}
