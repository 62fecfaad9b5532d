import { statSync } from "node:fs";
import { join } from "node:path";
import { type ChildProcess, ownScript, start } from "../../../executor/start.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Embed, InstalledModel } from "../../../kernel/host/host.js";
import { untilAborted } from "../../../util/time.js";
import { embeddingsFolder, MODEL } from "./pins.js";

export type Question = { id: number; text: string };
export type Reply = { id: number; vector: number[] } | { id: number; error: string; fix: string };

/** Its being in the data folder is the stored choice to use it. */
export function installedModel(data: string): InstalledModel | undefined {
  const folder = embeddingsFolder(data);
  // It does not look inside, so a folder that it may not read fails the model and not the search.
  const found = statSync(folder, { throwIfNoEntry: false });
  return found && { model: MODEL, folder: join(folder, MODEL), installedAt: found.mtimeMs };
}

/** Runs a model in a process of its own, which has none of the server's variables and can fail without it. */
export class LocalModel {
  private child?: ChildProcess;
  private readonly waiting = new Map<number, (reply: Reply) => void>();
  private lastId = 0;

  constructor(
    private readonly data: string,
    private readonly folder: string,
    stopped: AbortSignal,
  ) {
    stopped.addEventListener("abort", () => this.close());
  }

  /** One text at a time, so that a search never waits behind a whole batch of rows. */
  readonly embed: Embed = async (texts, signal) => {
    const vectors: number[][] = [];
    for (const text of texts) vectors.push(await this.ask(text, signal));
    return vectors;
  };

  private close(): void {
    this.child?.kill("SIGKILL");
  }

  private async ask(text: string, signal: AbortSignal): Promise<number[]> {
    signal.throwIfAborted();
    const id = ++this.lastId;
    const replied = new Promise<Reply>((resolve) => this.waiting.set(id, resolve));
    this.child ??= this.start();
    this.child.send({ id, text } satisfies Question);
    const reply = await untilAborted(replied, signal).finally(() => this.waiting.delete(id));
    if ("vector" in reply) return reply.vector;
    // The next try starts afresh, and so finds a file that has been added since.
    this.close();
    throw new GrammarError("unavailable", reply.error, reply.fix);
  }

  private start(): ChildProcess {
    const child = start({
      command: ownScript(new URL("./process.js", import.meta.url), this.data, this.folder),
      env: { SystemRoot: process.env.SystemRoot },
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    const ended = (): void => {
      if (this.child !== child) return;
      this.child = undefined;
      child.kill("SIGKILL");
      for (const [id, settle] of this.waiting)
        settle({ id, error: "The local model's process ended.", fix: "See the server's log." });
    };
    return child
      .on("message", (reply: Reply) => this.waiting.get(reply.id)?.(reply))
      .on("error", ended)
      .on("exit", ended);
  }
}
