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

const STEPS_PER_MS = 150_000;
/** For all open scripts together. */
const TOTAL_BYTES = 48 * 1024 * 1024;
const SMALL_BYTES = 4 * 1024 * 1024;

const noMemoryLeft = (): GrammarError =>
  new GrammarError(
    "unavailable",
    "The scripts that are running have used the memory that this Worker has for them.",
    "Run fewer at once, or try again when they have ended.",
  );

/** Scripts run on the one thread, a step at a time, and only their counted steps stop them. */
export class WorkerScripts implements ScriptEngine {
  readonly #slots: ScriptSlots;
  /** Each with its party. */
  readonly #open = new Map<QuickJs, string>();
  /** An instance's memory counts until it is collected, so until then it is used again. */
  #spare: WeakRef<QuickJs>[] = [];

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
        vm ??= this.#take(turn.party);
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

  #take(party: string): QuickJs {
    const spare = this.#spare.flatMap((held) => held.deref() ?? []).sort((a, b) => b.heldBytes - a.heldBytes);
    // A small script would keep a large instance from being collected, so only one at a time may.
    const mayBeLarge = [...this.#open.keys()].every((open) => open.heldBytes - open.bytes <= SMALL_BYTES);
    const vm = spare.find((one) => mayBeLarge || one.heldBytes <= SMALL_BYTES) ?? createQuickJs(module);
    this.#spare = this.#spare.filter((held) => (held.deref() ?? vm) !== vm);
    this.#open.set(vm, party);
    return vm;
  }

  /** A party's scripts share one script's memory, so that some is always left for another party. */
  #bytesFor(vm: QuickJs): number {
    let [ofAll, ofParty] = [TOTAL_BYTES, this.limits.script_memory_bytes];
    for (const [other, party] of this.#open) {
      if (other === vm) continue;
      ofAll -= other.bytes;
      if (party === this.#open.get(vm)) ofParty -= other.bytes;
    }
    return Math.min(ofAll, ofParty);
  }

  #step(vm: QuickJs, run: ScriptRun, answer?: ScriptAnswer): ScriptStep {
    const { script_memory_bytes } = this.limits;
    const free = this.#bytesFor(vm);
    if (free < Math.min(vm.bytes, script_memory_bytes)) throw noMemoryLeft();
    vm.maxBytes = free;
    const before = vm.fuel;
    let after = 0;
    try {
      const step = run.step(answer);
      after = vm.fuel;
      return step;
    } catch (error) {
      const isMemory = error instanceof GrammarError && error.details.limit === "script_memory_bytes";
      throw isMemory && free < script_memory_bytes ? noMemoryLeft() : error;
    } finally {
      noteWork((before - after) / STEPS_PER_MS);
    }
  }
}
