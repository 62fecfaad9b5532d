import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { Worker } from "node:worker_threads";
import { errorOf, type Failure } from "../../../kernel/answer.js";
import type {
  RunningScript,
  Script,
  ScriptAnswer,
  ScriptEngine,
  ScriptStep,
} from "../../../kernel/host/scripts.js";
import type { Turn } from "../../../kernel/host/turn.js";
import type { Limits } from "../../../kernel/limits.js";
import { ScriptSlots } from "../../shared/scripts/slots.js";

export type ThreadData = { module: WebAssembly.Module; limits: Limits };
export type Request = Script | ScriptAnswer;
export type Reply = { outcome: { ok: true; step: ScriptStep } | Failure; heldBytes: number };

// The same files whether this one runs from src/ or from dist/.
const DIST = new URL("../../../../dist/", import.meta.url);
const IDLE_THREADS = 4;
/** A thread's memory never shrinks, so one that has used more is not kept. */
const KEPT_BYTES = 16 * 1024 * 1024;

/** Each open script has a thread of low priority, so that it delays no other work and can be ended alone. */
export class ScriptThreads implements ScriptEngine {
  readonly #slots: ScriptSlots;
  readonly #threads = new Set<Worker>();
  readonly #idle: Worker[] = [];
  #module?: Promise<WebAssembly.Module>;

  constructor(private readonly limits: Limits) {
    this.#slots = new ScriptSlots(limits.scripts_at_once);
  }

  async open(script: Script, turn: Turn, depth: number): Promise<RunningScript> {
    this.#module ??= readFile(new URL("quickjs.wasm", DIST)).then((bytes) => WebAssembly.compile(bytes));
    const module = await this.#module;
    const { stopping, release } = await this.#slots.take(turn, depth);
    const thread = this.#idle.pop() ?? this.#startThread(module);
    const closed = new AbortController();
    const signal = AbortSignal.any([stopping, closed.signal]);
    let canBeKept = true;
    thread.ref();

    const ask = async (request: Request): Promise<ScriptStep> => {
      signal.throwIfAborted();
      canBeKept = false;
      thread.postMessage(request);
      const [{ outcome, heldBytes }] = (await once(thread, "message", { signal }).catch((error: unknown) => {
        throw stopping.reason ?? error;
      })) as [Reply];
      canBeKept = heldBytes <= KEPT_BYTES;
      if (!outcome.ok) throw errorOf(outcome);
      return outcome.step;
    };
    const close = (): void => {
      if (closed.signal.aborted) return;
      closed.abort(stopping.reason);
      thread.unref();
      if (canBeKept && this.#idle.length < IDLE_THREADS) this.#idle.push(thread);
      else void thread.terminate();
      release();
    };
    stopping.addEventListener("abort", close);
    return { start: () => ask(script), answer: ask, close };
  }

  async close(): Promise<void> {
    await this.#slots.close();
    await Promise.all([...this.#threads].map((thread) => thread.terminate()));
  }

  #startThread(module: WebAssembly.Module): Worker {
    const workerData: ThreadData = { module, limits: this.limits };
    const thread = new Worker(new URL("hosts/node/scripts/thread.js", DIST), { execArgv: [], workerData });
    this.#threads.add(thread);
    // A step that is waiting hears of an error itself.
    return thread.on("error", () => {}).on("exit", () => this.#threads.delete(thread));
  }
}
