import type { Answer, Call } from "../../../kernel/answer.js";
import { OWNER_ACTOR } from "../../../kernel/caller.js";
import { type Chore, earliest } from "../../../kernel/chores.js";
import { GrammarError } from "../../../kernel/errors.js";
import { readSetting, writeSetting } from "../../../kernel/store/queries.js";
import type { Database } from "../../../kernel/store/store.js";
import type { Services } from "../../../services.js";
import { now, sleep } from "../../../util/time.js";
import { takeDue } from "./due.js";
import { noticeCall } from "./target.js";

const ROW = "notify";
const FAILURE = "notify failure";
const RETRY_SECONDS = [15, 120];

export const isOff = (setting: string): boolean => setting.trim().toLowerCase() === "off";

/** The choice is stored, so that it holds on every node, and for a server that a client starts in the background. */
export async function chooseRow(db: Database, setting: string): Promise<void> {
  await writeSetting(db, ROW, isOff(setting) ? "" : setting.trim());
  await writeSetting(db, FAILURE, "");
}

/** A notice that may have arrived is not sent again. */
const isWorthRetrying = (answer: Answer): boolean =>
  !answer.ok &&
  (answer.ran
    ? [429, 503].includes(Number(answer.status))
    : ["unavailable", "upstream_error"].includes(answer.error));

/** Tells the owner, through the row that they chose, when something starts to wait. */
export class Notifier {
  private readonly stopping = new AbortController();
  private readonly sending = new Set<Promise<void>>();
  private reported?: string;
  private moreAt?: number;

  constructor(private readonly services: Services) {}

  async status(): Promise<{ row: string | null; problem: string | null }> {
    const { db } = this.services.store;
    const row = (await readSetting(db, ROW)) || null;
    const found = row && (await this.callFor(row));
    const problem =
      found instanceof GrammarError ? `${found.message} ${found.fix}` : await readSetting(db, FAILURE);
    return { row, problem: problem || null };
  }

  chore(): Chore {
    return {
      everyMs: 1000,
      run: () => this.sendDue(),
      dueAt: () => this.moreAt,
      keepsAwake: () => this.sending.size > 0,
    };
  }

  /** While the row cannot be called nothing is taken, so all that waits is told once it can. */
  private async sendDue(): Promise<void> {
    this.moreAt = undefined;
    const { store, waiting, host } = this.services;
    const url = this.services.url();
    const row = await readSetting(store.db, ROW);
    if (!url || !row || this.stopping.signal.aborted) return;
    const callWith = await this.callFor(row);
    if (callWith instanceof GrammarError) return this.report(`${callWith.message} ${callWith.fix}`);
    for (const source of waiting) {
      const { notices, moreAt } = await takeDue(store, source);
      this.moreAt = earliest([this.moreAt, moreAt]);
      for (const { text, path } of notices) {
        // A slow row must not hold up the notices behind it.
        const sent: Promise<void> = this.send(callWith(`${text} ${url}/console/${path}`), url)
          .catch(host.reportFault)
          .finally(() => this.sending.delete(sent));
        this.sending.add(sent);
      }
    }
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all(this.sending);
  }

  private callFor(row: string): Promise<((text: string) => Call) | GrammarError> {
    return noticeCall(this.services.directory, row).catch((error: unknown) => {
      if (error instanceof GrammarError) return error;
      throw error;
    });
  }

  /** It runs as the owner, whose calls are never held and whose comments are not told of, so no notice causes another. */
  private async send(call: Call, baseUrl: string): Promise<void> {
    const { dispatcher, authority, store } = this.services;
    const { signal } = this.stopping;
    const caller = await authority.callerNamed(OWNER_ACTOR);
    for (const seconds of [...RETRY_SECONDS, undefined]) {
      const answer = await dispatcher.dispatch(call, { caller, baseUrl, cancelSignal: signal });
      const failure = answer.ok
        ? ""
        : `${call.key} failed with ${answer.error} at ${now()}. The cause is in the receipt ${answer.receipt}.`;
      if (failure !== (await readSetting(store.db, FAILURE)))
        await store.transaction(({ db }) => writeSetting(db, FAILURE, failure));
      if (failure) this.report(failure);
      if (seconds === undefined || !isWorthRetrying(answer)) return;
      await sleep(seconds * 1000, signal).catch(() => {});
      if (signal.aborted) return;
    }
  }

  private report(problem: string): void {
    if (problem !== this.reported)
      this.services.host.reportFault(`--notify cannot tell the owner: ${problem}`);
    this.reported = problem;
  }
}
