import { Change } from "../../kernel/capability.js";
import { requireUnchanged } from "../../kernel/compare-and-swap.js";
import type { CallContext } from "../../kernel/context.js";
import { GrammarError } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import { type Limits, overLimit } from "../../kernel/limits.js";
import type { Database, Store } from "../../kernel/store/store.js";
import {
  contentOfVersion,
  hashOfContent,
  keepVersion,
  latestHash,
  lockLatest,
  OUTSIDE,
} from "../../kernel/store/versions.js";
import { type Claim, claimsOn } from "./claims.js";
import type { OpenObject } from "./paths.js";
import { mergeText } from "./text.js";

/** The content that a writer wants in place of the content that it read. `undefined` is no object. */
export type Edit = (before: string | undefined) => string | undefined;

/** The result of a write. It has `current_hash`, unless the object was deleted. */
type Written = { path: string; current_hash?: string; deleted?: boolean; version: number; claims: Claim[] };

/** The details of a write's STALE error. `merged` is set if both changes can be kept. */
export type StaleDetails = { current_hash: string; claims: Claim[]; merged?: string; content: string };

type Attempt = { object: OpenObject; expectedHash: string; edit: Edit };

/** The compare-and-swap and history that every family of paths shares. */
export class Objects {
  constructor(
    private readonly store: Store,
    private readonly limits: Limits,
  ) {}

  /**
   * The current content. A change made outside the server is first recorded as a version, so that a later
   * write can be merged against it.
   */
  async current(object: OpenObject): Promise<string | undefined> {
    const { db } = this.store;
    const content = await object.read(db);
    if (hashOfContent(content) === (await latestHash(db, object.path))) return content;
    return this.store.transaction(async (transaction) => {
      const latest = await lockLatest(transaction, object.path);
      object.recover?.();
      const settled = await object.read(transaction.db);
      await keepVersion(transaction, latest, settled, OUTSIDE);
      return settled;
    });
  }

  async change(attempt: Attempt, { caller, receipt }: CallContext): Promise<Change<Written>> {
    const { object, edit } = attempt;
    const { path } = object;
    const before = await this.current(object);
    await compare(this.store.db, attempt, before);
    const swap = await object.prepare(before, edit(before));
    const { object_bytes } = this.limits;
    // One that was written under a higher limit may still shrink.
    if (Buffer.byteLength(swap.content ?? "") > Math.max(object_bytes, Buffer.byteLength(before ?? "")))
      throw overLimit(`The content of ${path}`, "object_bytes", object_bytes);

    return new Change(async (transaction) => {
      const { db } = transaction;
      const locked = object.keepsVersions ? undefined : await lockLatest(transaction, path);
      try {
        // An editor, or a row such as DIR_PUT, takes no part in the lock, so compare again until the swap succeeds.
        do await compare(db, attempt, await object.read(db));
        while (swap.content !== before && !(await swap.apply(transaction)));
      } catch (error) {
        throw error instanceof GrammarError ? error.withDetails({ ran: false }) : error;
      }
      let latest = locked ?? (await lockLatest(transaction, path));
      if (locked) {
        for (const found of [before, ...(swap.displaced ?? [])])
          latest = await keepVersion(transaction, latest, found, OUTSIDE);
        latest = await keepVersion(transaction, latest, swap.content, { actor: caller.actor, receipt });
      }
      const { hash, version } = latest;
      const outcome = hash === null ? { deleted: true } : { current_hash: hash };
      return { path, ...outcome, version, claims: await claimsOn(db, path) };
    });
  }
}

async function compare(db: Database, attempt: Attempt, content: string | undefined): Promise<void> {
  const { object, expectedHash } = attempt;
  const current = content === undefined ? undefined : { current_hash: sha256(content), content };
  try {
    requireUnchanged(object.path, expectedHash, current);
  } catch (error) {
    if (!current || !(error instanceof GrammarError) || error.code !== "STALE") throw error;
    const merged = await mergedWith(db, attempt, current.content);
    const fix =
      merged === undefined
        ? error.fix
        : "merged holds both changes: send it as the content of OBJECT_MUTATE, with this current_hash.";
    // The short fields come first, because a model is shown only the start of a long answer.
    throw new GrammarError("STALE", error.message, fix, {
      current_hash: current.current_hash,
      claims: await claimsOn(db, object.path),
      merged,
      content: current.content,
    } satisfies StaleDetails);
  }
}

async function mergedWith(db: Database, attempt: Attempt, theirs: string): Promise<string | undefined> {
  const { object, expectedHash, edit } = attempt;
  const base = await contentOfVersion(db, object.path, expectedHash);
  if (base === undefined) return undefined;
  try {
    const mine = edit(base);
    return mine === undefined ? undefined : (object.merge ?? mergeText)(base, mine, theirs);
  } catch (error) {
    // An edit that does not fit the version that it was made for has nothing to merge.
    if (error instanceof GrammarError) return undefined;
    throw error;
  }
}
