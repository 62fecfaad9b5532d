import { GrammarError } from "../../kernel/errors.js";
import type {
  RunningScript,
  Script,
  ScriptAnswer,
  ScriptEngine,
  ScriptStep,
} from "../../kernel/host/scripts.js";
import type { Turn } from "../../kernel/host/turn.js";
import type { Limits } from "../../kernel/limits.js";
import { noteWork } from "../../util/time.js";
import type { QuickJs } from "../shared/scripts/quickjs.js";
import { createQuickJs, ScriptRun } from "../shared/scripts/script-run.js";
import { ScriptSlots } from "../shared/scripts/slots.js";
import type { HeavyWork } from "./heavy-work.js";
import module from "./quickjs.wasm";

const STEPS_PER_MS = 100_000;
/** For all open scripts together. */
const TOTAL_BYTES = 48 * 1024 * 1024;

const noMemoryLeft = (): GrammarError =>
  new GrammarError(
    "unavailable",
    "The scripts that are running have used the memory that this Worker has for them.",
    "Run fewer at once, or try again when they have ended.",
  );

/** Scripts run on the one thread, a step at a time, and only their counted steps stop them. */
export class WorkerScripts implements ScriptEngine {
  readonly #slots: ScriptSlots;
  readonly #open = new Set<QuickJs>();
  /** An instance's memory counts until it is collected, so until then it is used again. */
  readonly #spare: WeakRef<QuickJs>[] = [];

  constructor(
    private readonly heavy: HeavyWork,
    private readonly limits: Limits,
  ) {
    this.#slots = new ScriptSlots(limits.scripts_at_once);
  }

  async open(script: Script, turn: Turn, depth: number): Promise<RunningScript> {
    const { stopping, release } = await this.#slots.take(turn, depth);
    const closed = new AbortController();
    let vm: QuickJs | undefined;
    let run: ScriptRun | undefined;
    const step = (answer?: ScriptAnswer): Promise<ScriptStep> =>
      this.heavy.run({ ...turn, signals: [stopping, closed.signal] }, () => {
        vm ??= this.#take();
        run ??= new ScriptRun(vm, script, this.limits);
        return this.#step(vm, run, answer);
      });
    const close = (): void => {
      closed.abort();
      if (vm && this.#open.delete(vm)) this.#spare.push(new WeakRef(vm));
      vm = undefined;
      release();
    };
    stopping.addEventListener("abort", close);
    return { start: () => step(), answer: step, close };
  }

  #take(): QuickJs {
    let vm: QuickJs | undefined;
    while (!vm && this.#spare.length > 0) vm = this.#spare.pop()?.deref();
    vm ??= createQuickJs(module);
    this.#open.add(vm);
    return vm;
  }

  #step(vm: QuickJs, run: ScriptRun, answer?: ScriptAnswer): ScriptStep {
    const { script_memory_bytes } = this.limits;
    const free = [...this.#open].reduce(
      (left, other) => left - (other === vm ? 0 : other.bytes),
      TOTAL_BYTES,
    );
    if (free < vm.bytes) throw noMemoryLeft();
    vm.maxBytes = Math.min(script_memory_bytes, free);
    const before = run.stepsLeft;
    let after = 0;
    try {
      const step = run.step(answer);
      after = run.stepsLeft;
      return step;
    } catch (error) {
      const isMemory = error instanceof GrammarError && error.details.limit === "script_memory_bytes";
      throw isMemory && free < script_memory_bytes ? noMemoryLeft() : error;
    } finally {
      noteWork((before - after) / STEPS_PER_MS);
    }
  }
}
