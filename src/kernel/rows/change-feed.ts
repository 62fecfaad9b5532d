import type { Database } from "../store/store.js";

/** How long a change made by another process can go unseen. This process's own are seen at once. */
const RECHECK_MS = 250;

interface Follower {
  /** Reads what there is at first, and gives the version that it has. Later changes go to `apply`. */
  start?(): Promise<number>;
  /** Takes the keys of the rows that were written or deleted. */
  apply(keys: string[]): Promise<void> | void;
}

/** Keeps one cache in step with `directory_changes`, whenever it is about to be read. */
export class ChangeFeed {
  private version?: number;
  private localChanges = 0;
  private checked = { at: Number.NEGATIVE_INFINITY, localChanges: 0 };
  private checking?: Promise<void>;

  constructor(
    private readonly db: Database,
    private readonly follower: Follower,
  ) {}

  /** This process has changed a row. */
  invalidate(): void {
    this.localChanges++;
  }

  async catchUp(): Promise<void> {
    const wanted = { at: performance.now() - RECHECK_MS, localChanges: this.localChanges };
    while (this.checked.at < wanted.at || this.checked.localChanges < wanted.localChanges) {
      this.checking ??= this.check().finally(() => {
        this.checking = undefined;
      });
      await this.checking;
    }
  }

  private async check(): Promise<void> {
    this.version ??= await (this.follower.start?.() ?? directoryVersion(this.db));
    const started = { at: performance.now(), localChanges: this.localChanges };
    const changes = await this.db
      .selectFrom("directory_changes")
      .selectAll()
      .where("version", ">", this.version)
      .execute();
    if (changes.length > 0) await this.follower.apply(changes.map(({ key }) => key));
    this.version = changes.reduce((latest, { version }) => Math.max(latest, version), this.version);
    this.checked = started;
  }
}

export async function directoryVersion(db: Database): Promise<number> {
  const counter = db.selectFrom("counters").select("value").where("name", "=", "directory");
  return (await counter.executeTakeFirstOrThrow()).value;
}

/** Keeps the result of a read that grows with the directory, until a row is next written or imported. */
export function untilDirectoryChanges<Result>(
  db: Database,
  read: (db: Database) => Promise<Result>,
): () => Promise<Result> {
  let known: { version: number; result: Result } | undefined;
  return async () => {
    const version = await directoryVersion(db);
    if (known?.version !== version) known = { version, result: await read(db) };
    return known.result;
  };
}
