import { GrammarError, messageOf } from "../../kernel/errors.js";
import type { Run } from "./run.js";
import type { ServerLink } from "./server-link.js";
import { unlessAborted } from "./waiting.js";

const NOTICE_MS = 30_000;

/** Checks the --notify row at the start, while the owner is still there to correct it. */
export async function checkNotify(server: ServerLink, key: string): Promise<void> {
  const { input_schema } = await server.call("DIR_GET", { key }).catch((error) => {
    if (!(error instanceof GrammarError)) throw error;
    throw new GrammarError(error.code, `--notify: ${error.message}`, error.fix);
  });
  const [first] = Object.keys(input_schema.properties ?? {});
  if (first !== undefined && (input_schema.required ?? []).every((name) => name === first)) return;
  throw new GrammarError(
    "bad_arguments",
    `--notify calls ${key} with one text, and that row needs other arguments.`,
    "Name a row whose first argument is the message, and whose others are optional.",
  );
}

/** Calls the --notify row, one notice at a time. A failure is only noted. */
export class Notifier {
  private queue: Promise<unknown> = Promise.resolve();
  private waiting?: Set<string>;

  constructor(private readonly run: Run) {}

  /** Sends a notice for each task that has come to need the owner since the last call. The first call sends none. */
  notifyOfStuckTasks(): Promise<unknown> {
    return this.inTurn(async () => {
      const { tasks } = await this.run.server.call("WORK_LIST", { state: "needs_owner", limit: 2000 });
      const fresh = tasks.filter(({ task_id }) => this.waiting?.has(task_id) === false);
      this.waiting = new Set(tasks.map(({ task_id }) => task_id));
      for (const { task_id, reason } of fresh)
        await this.call(`The task ${task_id} needs you. ${reason ?? ""}`.trim());
    });
  }

  send(text: string): Promise<unknown> {
    return this.inTurn(() => this.call(text));
  }

  private async call(text: string): Promise<void> {
    const { server, plan, secrets } = this.run;
    await server
      .request((client) => client.dispatch({ key: plan.notify ?? "", args: [secrets.redact(text)] }))
      .catch((error) => this.failed(error));
  }

  private inTurn(work: () => Promise<void>): Promise<unknown> {
    if (!this.run.plan.notify) return this.queue;
    this.queue = this.queue
      .then(() => unlessAborted(work(), AbortSignal.timeout(NOTICE_MS)))
      .catch((error) => this.failed(error));
    return this.queue;
  }

  private failed(error: unknown): void {
    this.run.record({
      type: "note",
      message: `${this.run.plan.notify} was not notified: ${messageOf(error)}`,
    });
  }
}
