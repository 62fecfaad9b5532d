import { GrammarError } from "../../../kernel/errors.js";
import type { Script, ScriptAnswer, ScriptEnd, ScriptStep } from "../../../kernel/host/scripts.js";
import { holdsLongNumber } from "../../../kernel/json.js";
import { type LimitName, type Limits, overLimit } from "../../../kernel/limits.js";
import { adviceOn, adviceOnSyntax } from "./advice.js";
import { type Message, setUpGuest } from "./guest.js";
import { GuestError, QuickJs, type Value } from "./quickjs.js";

const FILE = "script";
/** Past its limit, a script gets this much more in which QuickJS may stop it, since that gives the exact line. */
const GRACE_STEPS = 2_000_000;
/** What a message costs the host. */
const MESSAGE_STEPS = 200;
const LOG_CHARS = 4000;
const KEY_BYTES = 1000;

export const createQuickJs = (module: WebAssembly.Module): QuickJs => new QuickJs(module, `${setUpGuest}`);

/** The fence's lines are left empty, so that the others keep their numbers. */
function withoutFence(code: string): string {
  const opening = /^\s*```\w*/.exec(code)?.[0];
  const text = code.trimEnd();
  if (!opening || !text.endsWith("```")) return code;
  return opening.replace(/```\w*/, "") + text.slice(opening.length, -3);
}

/** One script, run on this thread. Every step is bounded by the script's limits. */
export class ScriptRun {
  readonly #code: string;
  readonly #lines: string[];
  readonly #callLines: (number | undefined)[] = [];
  #answered = 0;
  #logChars = 0;
  #step: ScriptStep = { calls: [], logs: [] };

  constructor(
    private readonly vm: QuickJs,
    private readonly script: Script,
    private readonly limits: Limits,
  ) {
    this.#code = withoutFence(script.code);
    this.#lines = this.#code.split("\n");
    vm.reset({
      now: script.now,
      shouldInterrupt: () => this.stepsLeft < 0,
      receive: (values) => this.#receive(values),
    });
    vm.fuel = limits.script_steps + GRACE_STEPS;
    vm.maxBytes = limits.script_memory_bytes;
  }

  get stepsLeft(): number {
    return this.vm.fuel - GRACE_STEPS;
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
    // Only `,` or `}` can follow a method, and neither can follow a declaration. So code that is valid as both has not closed its function.
    vm.checkSyntax(`async function script() {\n${this.#code}\n}`, FILE);
    const body = vm.evaluate(`({ async script() {\n${this.#code}\n} }).script`, FILE);
    vm.call("start", body, vm.parse(`${script.seed}`), ...this.#toGuest(script.input));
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
    const within = (subject: string, limit: LimitName) => (size: number) => {
      if (size > this.limits[limit]) throw this.#over(subject, limit);
    };
    vm.fuel -= MESSAGE_STEPS;
    if (this.#step.end) return;
    const message = vm.textOf(kind) as Message;
    if (message === "log") this.#log(first);
    else if (message === "returned") {
      const result = vm.textOf(first, within("The script's result", "script_result_bytes"));
      this.#step.end = { kind: "returned", result };
    } else if (message === "threw") {
      const call = vm.textOf(third);
      const end = this.#threw(vm.textOf(first).slice(0, LOG_CHARS), vm.textOf(second));
      const line = this.#callLines[Number(call)];
      this.#step.end = call ? { kind: "threw", message: end.message, call: Number(call), line } : end;
    } else {
      within("The number of the script's calls", "script_calls")(this.#callLines.length + 1);
      const args = vm.textOf(second, within("The size of a call's arguments", "script_argument_bytes"));
      // They stay in the host's memory until they are answered.
      this.#step.calls.push({
        key: vm.textOf(first).slice(0, KEY_BYTES),
        args: args || undefined,
        withHeaders: message === "callWithHeaders",
        line: this.#placeIn(vm.trace()).line,
      });
      this.#callLines.push(this.#step.calls.at(-1)?.line);
    }
  }

  #log(value: Value): void {
    if (this.#logChars > LOG_CHARS) return;
    const text = this.vm.textOf(value).slice(0, LOG_CHARS);
    this.#logChars += text.length + 20;
    this.#step.logs.push(this.#logChars > LOG_CHARS ? "(The rest was not kept.)" : text);
  }

  #threw(message: string, trace: string): ScriptEnd & { kind: "threw" } {
    return { kind: "threw", message, fix: adviceOn(message), ...this.#placeIn(trace) };
  }

  /** The wrapper takes the first line. */
  #placeIn(trace: string): { line?: number; column?: number } {
    const [, line, column] = /[( ]script:(\d+):(\d+)/.exec(trace) ?? [];
    if (!(Number(line) > 1)) return {};
    if (Number(line) - 1 > this.#lines.length) return { line: this.#lines.length };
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
    else if (this.stepsLeft < 0) limit = this.#over("The script's computing", "script_steps");
    if (limit)
      throw limit.withDetails({ line: this.#placeIn(isGuests ? error.trace : this.#lastTrace()).line });
    if (isGuests) {
      const end = this.#threw(error.message, error.trace);
      const isSyntax = error.message.startsWith("SyntaxError");
      return isSyntax ? { ...end, fix: adviceOnSyntax(this.#lines[(end.line ?? 0) - 1] ?? "") } : end;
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
