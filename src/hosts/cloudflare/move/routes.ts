import { respond } from "../../../doors/http/io.js";
import { failureOf } from "../../../kernel/answer.js";
import { sameSecret, UNGUESSABLE_CHARS } from "../../../kernel/authority/owner.js";
import { unauthorized } from "../../../kernel/authority/refusals.js";
import { GrammarError, messageOf, quoted } from "../../../kernel/errors.js";
import { sha256 } from "../../../kernel/hash.js";
import { MOVE_PATH, type MoveSteps, type StepAnswer, type StepRequest } from "../../shared/move.js";
import { messageIn, REQUESTS } from "../../shared/move-shapes.js";
import type { Storage } from "../platform.js";
import { explainQuota } from "../quotas.js";
import type { Settings } from "../settings.js";
import { readPart } from "../store/long-texts.js";
import type { ObjectStore } from "../store/store.js";
import { hasTable } from "../store/tables.js";
import { beingRestored, ClosedForMove, Restore } from "./restore.js";
import { dropSnapshot, Snapshot } from "./snapshot.js";

/** A backup that asks for nothing for this long has gone. */
const ABANDONED_AFTER_MS = 60_000;
const GUESSES_A_MINUTE = 20;

/** The server whose database is moved. */
export interface Movable {
  open(): Promise<unknown>;
  /** Resolves when it has stopped writing. The next request opens it afresh. */
  close(): Promise<void>;
}

type Steps = { [Step in keyof MoveSteps]: (request: StepRequest<Step>) => Promise<StepAnswer<Step>> };

/** Backup and restore. They are answered outside the server, which a restore replaces. */
export class MoveRoutes {
  private readonly restore: Restore;
  private snapshot?: Snapshot;
  private expiry?: ReturnType<typeof setTimeout>;
  /** Steps that are closing the server, and have yet to leave the mark that keeps it closed. */
  private closers = 0;
  private recentGuesses = 0;

  constructor(
    private readonly storage: Storage,
    private readonly store: ObjectStore,
    private readonly settings: Settings,
    private readonly server: Movable,
  ) {
    this.restore = new Restore(storage, store, settings);
  }

  /** Comes before the server opens, and throws if it must not. */
  async beforeOpening(): Promise<void> {
    if (await this.restore.isUnderWay()) throw beingRestored();
    if (this.closers > 0 || this.snapshot?.isOfClosedServer) {
      throw new ClosedForMove(
        "The server is closed for a backup or a restore.",
        "Try again when that has ended, which it does by itself a minute after it is abandoned.",
      );
    }
    await this.release();
  }

  async fetch(request: Request): Promise<Response> {
    try {
      this.requireOwnerKey(request.headers.get("x-terminal-key") ?? "");
      const step = new URL(request.url).pathname.slice(MOVE_PATH.length);
      if (request.method !== "POST" || !Object.hasOwn(this.steps, step))
        throw new GrammarError(
          "not_found",
          "The Worker has no such step.",
          "Deploy this version of grammar.",
        );
      return respond({ ok: true, ...(await this.take(step as keyof Steps, await request.text())) });
    } catch (thrown) {
      const error = explainQuota(thrown);
      return respond(
        failureOf(
          error instanceof GrammarError
            ? error
            : new GrammarError("unavailable", `The Worker failed: ${messageOf(error)}`, "Run this again."),
        ),
      );
    }
  }

  private take<Step extends keyof Steps>(step: Step, body: string): Promise<StepAnswer<Step>> {
    const read = REQUESTS[step].safeParse(messageIn(body));
    if (read.success) return this.steps[step](read.data);
    const place = read.error.issues[0]?.path.join(".");
    throw new GrammarError(
      "bad_request",
      `The Worker cannot read the request for the step ${step}${place ? `, at ${quoted(place)}` : ""}.`,
      "Run the version of grammar that is deployed, or deploy this one.",
    );
  }

  /** The server's own count of wrong credentials is out of reach here, so a key that could be guessed has this one. */
  private requireOwnerKey(given: string): void {
    const { ownerKey } = this.settings;
    if (this.recentGuesses >= GUESSES_A_MINUTE) {
      throw new GrammarError(
        "rate_limited",
        "Backup and restore have been given too many wrong keys.",
        `Wait a minute. An owner key of ${UNGUESSABLE_CHARS} characters or more never has to.`,
      );
    }
    if (sameSecret(given, ownerKey)) return;
    if (ownerKey.length < UNGUESSABLE_CHARS) {
      this.recentGuesses++;
      // The timer also keeps the object, and so the count, in memory.
      setTimeout(() => this.recentGuesses--, 60_000);
    }
    throw unauthorized("Backup and restore take only this server's owner key.");
  }

  private readonly steps: Steps = {
    hello: async () => ({}),
    "vault-key": async ({ digest }) => {
      // Opening finishes any earlier rotation.
      await this.server.open();
      return { in_force: digest === sha256(this.settings.vaultKey) };
    },
    snapshot: async ({ restore }) => {
      const { id, format, tables } = await (restore
        ? this.takeSnapshot(true, restore)
        : this.snapshotOfServer());
      return { snapshot: id, format, tables: [...tables.keys()] };
    },
    rows: ({ snapshot, table, after }) => this.store.whenFree(() => this.use(snapshot).page(table, after)),
    part: ({ snapshot, hash, part }) =>
      this.store.whenFree(() => {
        this.use(snapshot);
        return readPart(this.storage.sql, Buffer.from(hash, "hex"), part);
      }),
    release: async ({ snapshot }) => {
      if (this.snapshot?.id === snapshot) await this.release();
      return {};
    },
    restore: async (request) => {
      this.restore.checkBackup(request);
      if (!(await this.restore.isUnderWay())) await this.server.open();
      await this.restore.refuseIfUsed(request.restore);
      return this.whileClosed(async () => {
        // A call may have ended while the server closed.
        await this.restore.refuseIfUsed(request.restore);
        await this.release();
        return this.restore.begin(request.restore);
      });
    },
    "add-part": (request) => this.restore.addPart(request).then(() => ({})),
    "add-rows": (request) => this.restore.addRows(request).then(() => ({})),
    finish: async (request) => {
      const answer = await this.restore.finish(request);
      await this.release();
      await this.server.open();
      return answer;
    },
    cancel: async () => {
      if (await this.restore.isUnderWay()) await this.release();
      return this.restore.cancel();
    },
  };

  /** A server that cannot write, or cannot start, is closed for the backup, which then needs no write. */
  private async snapshotOfServer(): Promise<Snapshot> {
    if (this.snapshot?.isOfClosedServer) this.snapshot = undefined;
    try {
      await this.server.open();
      return await this.takeSnapshot(false);
    } catch (error) {
      if (error instanceof ClosedForMove) throw error;
      return this.whileClosed(() => this.takeSnapshot(true));
    }
  }

  private takeSnapshot(isServerClosed: boolean, restore?: string): Promise<Snapshot> {
    const { storage } = this;
    return this.store.whenFree(() => {
      if (restore) this.restore.require(restore);
      else if (hasTable(storage.sql, "_restore")) throw beingRestored();
      const take = (): Snapshot => new Snapshot(storage.sql, isServerClosed);
      this.snapshot = isServerClosed ? take() : storage.transactionSync(take);
      return this.use(this.snapshot.id);
    });
  }

  private async whileClosed<T>(work: () => Promise<T>): Promise<T> {
    this.closers++;
    try {
      await this.server.close();
      return await work();
    } finally {
      this.closers--;
    }
  }

  /** The timer also keeps the object in memory between a slow client's requests. */
  private use(id: string): Snapshot {
    if (this.snapshot?.id !== id || !this.snapshot.isIntact()) {
      throw new GrammarError(
        "unavailable",
        "The Worker has let go of the moment being read: it restarted, another backup began, or this one paused for a minute.",
        "Run this again.",
      );
    }
    clearTimeout(this.expiry);
    this.expiry = setTimeout(() => this.release().catch(ignore), ABANDONED_AFTER_MS);
    return this.snapshot;
  }

  private release(): Promise<void> {
    return this.store.whenFree(() => {
      clearTimeout(this.expiry);
      this.snapshot = undefined;
      this.storage.transactionSync(() => dropSnapshot(this.storage.sql));
    });
  }
}

/** What cannot be dropped now is dropped when the server next opens. */
const ignore = (): void => {};
