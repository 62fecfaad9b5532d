import { createHmac, scryptSync } from "node:crypto";
import { sleep } from "../../util/time.js";
import { GrammarError } from "../errors.js";
import type { KeySource } from "../host/host.js";
import { parseStored } from "../json.js";
import { announce, HEARTBEAT_MS, isGone, type ThisNode } from "../ledger/nodes.js";
import type { Schema } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { UNGUESSABLE_CHARS } from "./owner.js";

/** How long a node on another computer is watched for a sign of life. */
const WATCH_MS = 2.5 * HEARTBEAT_MS;
const POLL_MS = 250;
const VARIABLES = { owner: "TERMINAL_KEY", vault: "GRAMMAR_VAULT_KEY" };

type KeyName = keyof typeof VARIABLES;
type Marks = Partial<Record<KeyName, { digest: string; file?: string }>>;
type NodeRecord = Schema["nodes"];

/** The keys that every node on one database must have in common. */
export class SharedKeys {
  private readonly digests = new Map<string, string>();

  constructor(
    private readonly self: ThisNode,
    private readonly sources: Record<KeyName, KeySource>,
    /** A command takes no callers, so its owner key is its own affair, and it holds no node back. */
    private readonly isCommand = false,
  ) {}

  /** What this node shows the others: enough to compare keys, and not to learn them. */
  marks(): string | null {
    if (this.isCommand) return null;
    const mark = (name: KeyName): Marks[KeyName] => ({
      digest: this.digest(name, this.self.id),
      file: this.sources[name].file,
    });
    return JSON.stringify({ owner: mark("owner"), vault: mark("vault") });
  }

  /** Lists this node, unless a running one has other keys. One that died is no obstacle to a rotation. */
  async join(store: Store): Promise<void> {
    const firstSeen = new Map<string, string>();
    const watchedOut = new Set<string>();
    for (const started = performance.now(); ; await sleep(POLL_MS)) {
      const rivals = await this.joinUnlessRivals(store, watchedOut);
      if (rivals.length === 0) return;
      for (const { node, name } of rivals) {
        if (!firstSeen.has(node.id)) firstSeen.set(node.id, node.seen_at);
        if (node.machine === this.self.hostname || firstSeen.get(node.id) !== node.seen_at)
          throw mismatch(name, node);
        if (performance.now() - started > WATCH_MS) watchedOut.add(node.id);
      }
    }
  }

  private joinUnlessRivals(store: Store, dead: Set<string>): Promise<{ node: NodeRecord; name: KeyName }[]> {
    const names: KeyName[] = this.isCommand ? ["vault"] : ["owner", "vault"];
    const marks = this.marks();
    return store.transaction(async ({ db }) => {
      // Any one row would do as the lock under which nodes that start together take turns.
      await db.updateTable("migrations").set({ version: 1 }).where("version", "=", 1).execute();
      const rivals = (await db.selectFrom("nodes").selectAll().execute())
        .filter((node) => !dead.has(node.id) && !isGone(node, this.self))
        .flatMap((node) => names.filter((name) => this.differs(name, node)).map((name) => ({ node, name })));
      if (rivals.length === 0) await announce(db, this.self, marks);
      return rivals;
    });
  }

  private differs(name: KeyName, node: NodeRecord): boolean {
    const theirs = parseStored<Marks>(node.key_marks ?? "{}")[name];
    // Nodes that read one file follow its rotation, which a mark shows only from the next heartbeat.
    const sameFile =
      theirs?.file && theirs.file === this.sources[name].file && node.machine === this.self.hostname;
    return theirs !== undefined && !sameFile && theirs.digest !== this.digest(name, node.id);
  }

  /** A short key gets a slow hash, so that a reader of the database cannot cheaply find it by trying. */
  private digest(name: KeyName, salt: string): string {
    const [key] = this.sources[name].read();
    if (key.length >= UNGUESSABLE_CHARS)
      return createHmac("sha256", key).update(`mark ${salt}`).digest("hex");
    const digest = this.digests.get(salt + key) ?? scryptSync(key, salt, 32).toString("hex");
    this.digests.set(salt + key, digest);
    return digest;
  }
}

const mismatch = (name: KeyName, { machine, pid }: NodeRecord): GrammarError =>
  new GrammarError(
    "unavailable",
    `The ${name} key is not the one that a running node uses on this database (process ${pid} on ${machine}).`,
    `Give every node the same ${VARIABLES[name]}. To change it, stop them all before starting any with the new key.`,
  );
