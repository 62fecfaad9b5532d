import { respond } from "../../../doors/http/io.js";
import { failureOf } from "../../../kernel/answer.js";
import { sameSecret, UNGUESSABLE_CHARS } from "../../../kernel/authority/owner.js";
import { unauthorized } from "../../../kernel/authority/refusals.js";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import { sha256 } from "../../../kernel/hash.js";
import { FORMAT } from "../../../kernel/store/migrate.js";
import { MOVE_PATH, type MoveSteps, type StepAnswer, type StepRequest } from "../../shared/move.js";
import type { Storage } from "../platform.js";
import { explainQuota } from "../quotas.js";
import type { Settings } from "../settings.js";
import { readPart } from "../store/long-texts.js";
import type { ObjectStore } from "../store/store.js";
import { BeingRestored, Restore } from "./restore.js";
import { dropSnapshot, Snapshot } from "./snapshot.js";

/** A backup that asks for nothing for this long has gone. */
const ABANDONED_AFTER_MS = 60_000;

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
  /** Restores that are closing the server, and have yet to mark the database. */
  private beginning = 0;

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
    if (this.beginning > 0 || (await this.restore.isUnderWay())) throw new BeingRestored();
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
      return respond({
        ok: true,
        ...(await this.steps[step as keyof Steps]((await request.json()) as never)),
      });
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

  /** Wrong keys are not counted here, so a key that could be found by trying opens nothing. */
  private requireOwnerKey(given: string): void {
    if (given !== "" && given.length < UNGUESSABLE_CHARS) {
      throw new GrammarError(
        "forbidden",
        `Backup and restore need an owner key of ${UNGUESSABLE_CHARS} characters or more.`,
        "Check TERMINAL_KEY. `npm run deploy -- --rotate owner` makes such a key.",
      );
    }
    if (!sameSecret(given, this.settings.ownerKey))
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
      if (!restore) await this.server.open();
      return this.store.whenFree(() => {
        if (restore) this.restore.require(restore);
        this.snapshot = this.storage.transactionSync(() => new Snapshot(this.storage.sql));
        const { id, tables } = this.use(this.snapshot.id);
        return { snapshot: id, format: FORMAT, tables: [...tables.keys()] };
      });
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
      this.beginning++;
      try {
        await this.server.close();
        // A call may have ended while the server closed.
        await this.restore.refuseIfUsed(request.restore);
        await this.release();
        return await this.restore.begin(request.restore);
      } finally {
        this.beginning--;
      }
    },
    "add-part": (request) => this.restore.addPart(request).then(() => ({})),
    "add-rows": (request) => this.restore.addRows(request).then(() => ({})),
    finish: async (request) => {
      const answer = await this.restore.finish(request);
      await this.server.open();
      return answer;
    },
    cancel: async () => {
      if (await this.restore.isUnderWay()) await this.release();
      return this.restore.cancel();
    },
  };

  /** The timer also keeps the object in memory between a slow client's requests. */
  private use(id: string): Snapshot {
    if (this.snapshot?.id !== id) {
      throw new GrammarError(
        "unavailable",
        "The Worker has let go of the moment being read: it restarted, another backup began, or this one paused for a minute.",
        "Run this again.",
      );
    }
    clearTimeout(this.expiry);
    this.expiry = setTimeout(() => void this.release(), ABANDONED_AFTER_MS);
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
