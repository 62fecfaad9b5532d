import { GrammarError } from "../../../kernel/errors.js";
import type { Script, ScriptAnswer, ScriptEnd, ScriptStep } from "../../../kernel/host/scripts.js";
import { holdsLongNumber } from "../../../kernel/json.js";
import { type LimitName, type Limits, overLimit } from "../../../kernel/limits.js";
import { adviceOn, adviceOnSyntax } from "./advice.js";
import { callingIt, returningLastCall, withoutFence } from "./body.js";
import { type Message, setUpGuest } from "./guest.js";
import { GuestError, QuickJs, type Value } from "./quickjs.js";

const FILE = "script";
/** What a message costs the host. */
const MESSAGE_STEPS = 200;
const LOG_CHARS = 4000;
const NOT_KEPT = "(The rest was not kept.)";

export const createQuickJs = (module: WebAssembly.Module): QuickJs => new QuickJs(module, `${setUpGuest}`);

function countLines(text: string): number {
  let count = 1;
  for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

/** One script, run on this thread. Every step is bounded by the script's limits. */
export class ScriptRun {
  readonly #code: string;
  readonly #lineCount: number;
  #hasReturn = true;
  readonly #logs: string[] = [];
  readonly #callLines: (number | undefined)[] = [];
  #answered = 0;
  #argumentBytes = 0;
  #logChars = 0;
  #step: ScriptStep = { calls: [], logs: [] };

  constructor(
    private readonly vm: QuickJs,
    private readonly script: Script,
    private readonly limits: Limits,
  ) {
    this.#code = withoutFence(script.code);
    this.#lineCount = countLines(this.#code);
    vm.reset({
      now: script.now,
      receive: (values) => this.#receive(values),
    });
    vm.fuel = limits.script_steps;
    vm.maxBytes = limits.script_memory_bytes;
  }

  /** Starts the script, or answers its oldest call. */
  step(answer?: ScriptAnswer): ScriptStep {
    this.#step = { calls: [], logs: [] };
    try {
      if (answer) this.#answer(answer);
      else this.#start();
      this.vm.runJobs();
      if (!this.#step.end && this.#answered === this.#callLines.length) this.#finish();
    } catch (error) {
      this.#step.end = this.#stoppedBy(error);
    }
    return this.#step;
  }

  #start(): void {
    const { vm, script } = this;
    // Outside a function, `return` is a syntax error.
    this.#hasReturn = !vm.isValid(this.#code);
    const body = this.#compileAsMeant();
    vm.call("start", body, vm.parse(`${script.seed}`), ...this.#toGuest(script.input));
  }

  #compileAsMeant(): Value {
    const code = this.#code;
    const isBody = (body: string) => this.vm.isValid(`async function script() {${body}\n}`);
    return this.#compile(
      callingIt(code, isBody) ?? `\n${this.#hasReturn ? code : returningLastCall(code, isBody)}`,
    );
  }

  #compile(body: string): Value {
    // Only `,` or `}` can follow a method, and neither can follow a declaration.
    // So a body that is valid in both has not closed its function.
    this.vm.checkSyntax(`async function script() {${body}\n}`, FILE);
    return this.vm.evaluate(`({ async script() {${body}\n} }).script`, FILE);
  }

  #answer(answer: ScriptAnswer): void {
    this.#answered++;
    if ("value" in answer) this.vm.call("resolve", ...this.#toGuest(answer.value));
    else this.vm.call("reject", ...this.#toGuest(answer.failure));
  }

  #toGuest(json: string): Value[] {
    const isText = holdsLongNumber(json);
    return [this.vm.parse(isText ? JSON.stringify(json) : json), this.vm.parse(`${isText}`)];
  }

  #finish(): void {
    this.vm.call("finish");
    this.#step.end ??= {
      kind: "threw",
      message: "The script waits for a promise that nothing will settle.",
      fix: "Await only calls, and promises that are made from them.",
    };
  }

  #receive(values: Value[]): void {
    const { vm } = this;
    const [kind, first, second, third] = values as [Value, Value, Value, Value];
    vm.fuel -= MESSAGE_STEPS;
    if (this.#step.end) return;
    const message = vm.textOf(kind) as Message;
    if (message === "log") this.#log(vm.textOf(first));
    else if (message === "returned") this.#step.end = this.#returned(first);
    else if (message === "threw") {
      const end = this.#threw(vm.textOf(first), vm.textOf(second));
      const call = Number.parseInt(vm.textOf(third), 10);
      const line = this.#callLines[call];
      this.#step.end = call >= 0 ? { kind: "threw", message: end.message, call, line } : end;
    } else this.#call(vm.textOf(first), second, message === "callWithHeaders");
  }

  #call(key: string, json: Value, withHeaders: boolean): void {
    const { line } = this.#placeIn(this.vm.trace());
    this.#require("The number of the script's calls", "script_calls", this.#callLines.push(line));
    const args = this.vm.wholeTextOf(json, (bytes) => {
      this.#argumentBytes += bytes;
      this.#require("The size of a call's arguments", "request_bytes", bytes);
      this.#require("The size of all the calls' arguments", "script_argument_bytes", this.#argumentBytes);
    });
    this.#step.calls.push({ key, args: args || undefined, withHeaders, line });
  }

  #returned(json: Value): ScriptEnd {
    const result = this.vm.wholeTextOf(json, (bytes) =>
      this.#require("The script's result", "script_result_bytes", bytes),
    );
    if (result) return { kind: "returned", result };
    if (!this.#hasReturn && this.#logs.length > 0)
      return { kind: "returned", result: JSON.stringify({ logs: this.#logs }) };
    if (this.#hasReturn || this.#callLines.length > 0) return { kind: "returned", result: "null" };
    return {
      kind: "threw",
      message: "It made no call and returned nothing.",
      fix: "The code is the body of a function: call the functions that it defines, and `return` the result.",
    };
  }

  #log(text: string): void {
    if (this.#logChars > LOG_CHARS) return;
    const kept = text.slice(0, LOG_CHARS - this.#logChars);
    // Empty lines count too.
    this.#logChars += text.length + 10;
    const lines = this.#logChars > LOG_CHARS ? [kept, NOT_KEPT] : [kept];
    this.#logs.push(...lines);
    this.#step.logs.push(...lines);
  }

  #require(subject: string, limit: LimitName, size: number): void {
    if (size > this.limits[limit]) throw this.#over(subject, limit);
  }

  #threw(message: string, trace: string): ScriptEnd & { kind: "threw" } {
    return { kind: "threw", message, fix: adviceOn(message), ...this.#placeIn(trace) };
  }

  /** The wrapper takes the first line. */
  #placeIn(trace: string): { line?: number; column?: number } {
    const [, line, column] = /[( ]script:(\d+):(\d+)/.exec(trace) ?? [];
    if (!(Number(line) > 1)) return {};
    if (Number(line) - 1 > this.#lineCount) return { line: this.#lineCount };
    return { line: Number(line) - 1, column: Number(column) };
  }

  #over(subject: string, limit: LimitName): GrammarError {
    return overLimit(subject, limit, this.limits[limit]);
  }

  /** Throws if it was a limit. */
  #stoppedBy(error: unknown): ScriptEnd {
    const isGuests = error instanceof GuestError;
    let limit = error instanceof GrammarError ? error : undefined;
    if (this.vm.isOutOfMemory || (isGuests && error.message === "InternalError: out of memory"))
      limit = this.#over("The script's memory", "script_memory_bytes");
    else if (this.vm.fuel < 0) limit = this.#over("The script's computing", "script_steps");
    if (limit)
      throw limit.withDetails({ line: this.#placeIn(isGuests ? error.trace : this.#lastTrace()).line });
    if (isGuests) {
      const end = this.#threw(error.message, error.trace);
      const isSyntax = error.message.startsWith("SyntaxError");
      return isSyntax ? { ...end, fix: adviceOnSyntax(this.#code) } : end;
    }
    // The host's stack, or the module's, ran out in a built-in that does not check its depth.
    if (error instanceof RangeError || error instanceof WebAssembly.RuntimeError)
      return this.#threw(`RangeError: stack overflow (${error.message})`, "");
    throw error;
  }

  #lastTrace(): string {
    try {
      this.vm.allowTrace();
      return this.vm.trace();
    } catch {
      // It was stopped at any instruction, perhaps within malloc.
      return "";
    }
  }
}
