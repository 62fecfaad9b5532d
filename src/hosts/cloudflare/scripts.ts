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
import type { Suspended } from "../shared/scripts/quickjs.js";
import { createQuickJs, ScriptRun } from "../shared/scripts/script-run.js";
import { ScriptSlots } from "../shared/scripts/slots.js";
import type { HeavyWork } from "./heavy-work.js";
import module from "./quickjs.wasm";

const STEPS_PER_MS = 150_000;
const COPIED_BYTES_PER_MS = 2_000_000;
/** For all open scripts together. */
const TOTAL_BYTES = 32 * 1024 * 1024;

const noMemoryLeft = (): GrammarError =>
  new GrammarError(
    "unavailable",
    "The scripts that are running have used the memory that this Worker has for them.",
    "Run fewer at once, or try again when they have ended.",
  );

interface OpenScript {
  script: Script;
  party: string;
  bytes: number;
  run?: ScriptRun;
  suspended?: Suspended;
}

/**
 * One instance, in which the open scripts take turns. A dropped instance would count against the Worker's memory until
 * it was collected, so none is dropped: a script that makes way is copied out, to pages that are used again.
 */
class SharedInstance {
  readonly #vm = createQuickJs(module);
  readonly #sparePages: Uint8Array[] = [];
  readonly #open = new Set<OpenScript>();
  #loaded?: OpenScript;

  constructor(private readonly limits: Limits) {}

  step(open: OpenScript, answer?: ScriptAnswer): ScriptStep {
    const vm = this.#vm;
    const free = this.#bytesFor(open);
    const isShort = free < this.limits.script_memory_bytes;
    const run = this.#load(open);
    const fuel = vm.fuel;
    vm.maxBytes = free;
    try {
      if (isShort && free < vm.bytes) throw noMemoryLeft();
      const step = run.step(answer);
      open.bytes = vm.bytes;
      noteWork((fuel - vm.fuel) / STEPS_PER_MS);
      return step;
    } catch (error) {
      const limit = error instanceof GrammarError && error.details.limit;
      if (limit) noteWork(fuel / STEPS_PER_MS);
      this.close(open);
      throw isShort && limit === "script_memory_bytes" ? noMemoryLeft() : error;
    }
  }

  close(open: OpenScript): void {
    this.#open.delete(open);
    this.#freePages(open);
    if (this.#loaded === open) this.#loaded = undefined;
  }

  #load(open: OpenScript): ScriptRun {
    const loaded = this.#loaded;
    if (loaded && loaded !== open) loaded.suspended = this.#vm.suspend(this.#sparePages);
    if (loaded !== open) noteWork(((loaded?.bytes ?? 0) + open.bytes) / COPIED_BYTES_PER_MS);
    if (open.suspended) this.#vm.resume(open.suspended);
    this.#freePages(open);
    this.#open.add(open);
    this.#loaded = open;
    open.run ??= new ScriptRun(this.#vm, open.script, this.limits);
    return open.run;
  }

  #freePages(open: OpenScript): void {
    this.#sparePages.push(...(open.suspended?.pages ?? []));
    open.suspended = undefined;
  }

  /** A party's scripts share one script's memory, so that some is left for other parties. */
  #bytesFor(open: OpenScript): number {
    let [ofAll, ofParty] = [TOTAL_BYTES, this.limits.script_memory_bytes];
    for (const other of this.#open) {
      if (other === open) continue;
      ofAll -= other.bytes;
      if (other.party === open.party) ofParty -= other.bytes;
    }
    return Math.min(ofAll, ofParty);
  }
}

/** Scripts run on the one thread, a step at a time, and only their counted steps stop them. */
export class WorkerScripts implements ScriptEngine {
  readonly #slots: ScriptSlots;
  /** Only open scripts keep it. */
  #instance?: WeakRef<SharedInstance>;

  constructor(
    private readonly heavy: HeavyWork,
    private readonly limits: Limits,
  ) {
    this.#slots = new ScriptSlots(limits.scripts_at_once);
  }

  async open(script: Script, turn: Turn, depth: number): Promise<RunningScript> {
    const instance = this.#instance?.deref() ?? new SharedInstance(this.limits);
    this.#instance = new WeakRef(instance);
    const { stopping, release } = await this.#slots.take(turn, depth);
    const closed = new AbortController();
    const open: OpenScript = { script, party: turn.party, bytes: 0 };
    const step = (answer?: ScriptAnswer): Promise<ScriptStep> =>
      this.heavy.run({ ...turn, signals: [stopping, closed.signal] }, () => instance.step(open, answer));
    const close = (): void => {
      closed.abort(stopping.reason);
      instance.close(open);
      release();
    };
    stopping.addEventListener("abort", close);
    return { start: () => step(), answer: step, close };
  }
}
