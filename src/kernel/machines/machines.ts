import { now } from "../../util/time.js";
import { failureOf } from "../answer.js";
import { GrammarError } from "../errors.js";
import { newId } from "../hash.js";
import type { Executor, Executors } from "../host/executor.js";
import type { Host } from "../host/host.js";
import { serverStopping } from "../host/in-flight.js";
import { PING, type Socket, type SocketListener } from "../host/socket.js";
import { parseStored, stringifyJson } from "../json.js";
import type { Limits } from "../limits.js";
import type { MachineRecord } from "../store/schema.js";
import type { Store } from "../store/store.js";
import type { Vault } from "../vault/vault.js";
import { machineAway, noSuchMachine } from "./failures.js";
import { Link, type Notice } from "./link.js";
import { DESCRIBE, type MachineFacts } from "./processes.js";
import { Relay } from "./relay.js";
import { patienceMs, Remote } from "./remote.js";
import { remoteExecutor } from "./remote-executor.js";

/** However often a machine pings, the time at which it was last seen is written no more often than this. */
const LEAST_STAMP_GAP_MS = 5000;
/** How long a list waits for a machine's word. */
const LISTING_MS = 1000;

/** The facts are missing until it has joined once. */
export type MachineState = Partial<MachineFacts> &
  Pick<MachineRecord, "id" | "name" | "created_at" | "seen_at"> & { connected: boolean };

interface MachinesParts {
  store: Store;
  host: Pick<Host, "executor" | "reportFault">;
  vault: Vault;
  limits: Limits;
  node: string;
}

/** A link that this node holds. `machine` is its record's id. */
interface Held {
  machine: string;
  link: Link;
  isJoined: boolean;
  heardAt?: string;
  tell(notice: Notice): void;
  dismiss(reason: GrammarError): void;
}

/** Holds the links of the machines that dialled this node, and reaches the others through the nodes that hold theirs. */
export class Machines implements Executors {
  /** By the link's id, which the machine's record names for as long as that link is the one in force. */
  private readonly held = new Map<string, Held>();
  private readonly relay?: Relay;
  private readonly background = new Set<Promise<unknown>>();
  private isClosed = false;

  constructor(private readonly parts: MachinesParts) {
    const { store, vault, node } = parts;
    this.relay =
      store.bus &&
      new Relay({
        bus: store.bus,
        vault,
        reportFault: parts.host.reportFault,
        node,
        linkOf: (id) => this.held.get(id)?.link,
        review: (id) => this.inBackground(this.review(id)),
      });
  }

  async on(name?: string | null): Promise<Executor> {
    if (!name) return this.parts.host.executor;
    const { db } = this.parts.store;
    const record = await db.selectFrom("machines").selectAll().where("name", "=", name).executeTakeFirst();
    if (!record) throw noSuchMachine(name);
    if (!record.facts || !(await this.isConnected(record))) throw machineAway(name);
    return remoteExecutor(this.remoteOf(record), parseStored<MachineFacts>(record.facts));
  }

  async names(): Promise<string[]> {
    const records = await this.parts.store.db.selectFrom("machines").select("name").orderBy("name").execute();
    return records.map(({ name }) => name);
  }

  /** Each machine, with what it says of itself now, or else what it said when it last joined. */
  async list(): Promise<MachineState[]> {
    const records = await this.parts.store.db.selectFrom("machines").selectAll().orderBy("name").execute();
    return Promise.all(
      records.map(async (record) => {
        const { id, name, created_at, seen_at } = record;
        const connected = await this.isConnected(record);
        const fresh = connected ? await this.factsFrom(this.remoteOf(record), LISTING_MS) : undefined;
        const facts = fresh ?? parseStored<Partial<MachineFacts>>(record.facts ?? "{}");
        return { id, name, connected, created_at, seen_at: fresh ? now() : seen_at, ...facts };
      }),
    );
  }

  /** Call it once the record is gone or names another link. Its holder would also notice by the next ping. */
  dismiss({ link, node }: MachineRecord): void {
    if (!link || !node) return;
    if (this.held.has(link)) this.inBackground(this.review(link));
    else this.relay?.askToReview(node, link);
  }

  /** Whether a machine is joining or leaving. */
  get isBusy(): boolean {
    return this.background.size > 0;
  }

  /** Takes the socket of a machine whose token has been checked. */
  accept(record: MachineRecord, socket: Socket): SocketListener {
    const id = newId("link");
    const isCrowded = [...this.held.values()].some(
      ({ machine, isJoined }) => machine === record.id && !isJoined,
    );
    const held = this.hold(id, record.id, socket);
    const { link, tell, dismiss } = held;
    socket.label?.(id);
    if (this.isClosed || isCrowded) dismiss(this.isClosed ? serverStopping() : joiningAlready());
    else {
      const joining = this.join(record, id, link).then(() => {
        held.isJoined = true;
        tell({ joined: record.name, silence_seconds: this.parts.limits.machine_silence_seconds });
      });
      this.inBackground(
        joining.catch((error: unknown) => {
          if (error instanceof GrammarError) return dismiss(error);
          link.close();
          throw error;
        }),
      );
    }
    return this.listenerOf(id, held);
  }

  /** Takes back a socket that was accepted before the server slept, unless its link is no longer in force. */
  async resume(label: string, socket: Socket): Promise<SocketListener | undefined> {
    const { db } = this.parts.store;
    const record = await db.selectFrom("machines").select("id").where("link", "=", label).executeTakeFirst();
    if (!record) return undefined;
    const held = this.hold(label, record.id, socket);
    held.isJoined = true;
    held.tell({ resumed: true });
    return this.listenerOf(label, held);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.relay?.close();
    for (const { dismiss } of this.held.values()) dismiss(serverStopping());
    while (this.background.size > 0) await Promise.all(this.background);
  }

  private hold(id: string, machine: string, socket: Socket): Held {
    const link = new Link(socket);
    const tell = (notice: Notice): void => socket.send(stringifyJson(notice));
    const dismiss = (reason: GrammarError): void => {
      tell(failureOf(reason));
      link.close();
    };
    const held: Held = { machine, link, isJoined: false, tell, dismiss };
    this.held.set(id, held);
    link.ended.addEventListener("abort", () => this.inBackground(this.release(id, held.heardAt)));
    return held;
  }

  private listenerOf(id: string, held: Held): SocketListener {
    const { link } = held;
    let stampedAt = performance.now();
    return {
      closed(heardAt) {
        held.heardAt = heardAt;
        link.close();
      },
      receive: (frame) => {
        if (typeof frame !== "string") link.receive(frame);
        else if (frame !== PING) link.close();
        else if (held.isJoined && performance.now() - stampedAt > LEAST_STAMP_GAP_MS) {
          stampedAt = performance.now();
          this.inBackground(this.review(id));
        }
      },
    };
  }

  /** A node that died could not clear its links from the records. */
  private async isConnected({ link, node }: MachineRecord): Promise<boolean> {
    if (!link || !node) return false;
    return this.held.has(link) || (node !== this.parts.node && ((await this.relay?.reaches(node)) ?? false));
  }

  /** A link that still answers keeps its place, so two joins never fight. One that is half open gives way. */
  private async join(record: MachineRecord, id: string, link: Link): Promise<void> {
    const { store, node, limits } = this.parts;
    const facts = await this.factsFrom(new Remote(record.name, limits, () => link.open()));
    if (!facts) throw machineAway(record.name);
    const rival = await this.factsFrom(this.remoteOf(record));
    if (rival) throw alreadyConnected(record.name, rival);
    await this.relay?.listen();
    const claimed = await store.transaction(({ db }) =>
      db
        .updateTable("machines")
        .set({ link: id, node, seen_at: now(), facts: stringifyJson(facts) })
        .where("id", "=", record.id)
        .where((where) => where.or([where("link", "is", null), where("link", "=", record.link ?? "")]))
        .returning("id")
        .executeTakeFirst(),
    );
    if (!claimed) throw joiningAlready();
    this.dismiss(record);
    if (link.ended.aborted) await this.release(id);
  }

  /** Notes that the link's machine has been seen, or ends the link if it is no longer the one in force. */
  private async review(id: string): Promise<void> {
    const held = this.held.get(id);
    if (!held || (await this.stamp(id, {}))) return;
    const { db } = this.parts.store;
    const exists = await db
      .selectFrom("machines")
      .select("id")
      .where("id", "=", held.machine)
      .executeTakeFirst();
    held.dismiss(exists ? joiningAlready() : removed());
  }

  private async release(id: string, seen_at = now()): Promise<void> {
    this.held.delete(id);
    await this.stamp(id, { link: null, node: null, seen_at });
  }

  private stamp(id: string, changes: Partial<MachineRecord>): Promise<unknown> {
    return this.parts.store.transaction(({ db }) =>
      db
        .updateTable("machines")
        .set({ seen_at: now(), ...changes })
        .where("link", "=", id)
        .returning("id")
        .executeTakeFirst(),
    );
  }

  private remoteOf({ name, link, node }: MachineRecord): Remote {
    return new Remote(name, this.parts.limits, () => {
      if (!link || !node || this.isClosed) return undefined;
      const held = this.held.get(link);
      return held || node === this.parts.node ? held?.link.open() : this.relay?.open(node, link);
    });
  }

  /** Undefined if the machine does not answer. */
  private factsFrom(
    remote: Remote,
    withinMs = patienceMs(this.parts.limits.machine_silence_seconds),
  ): Promise<MachineFacts | undefined> {
    return remote.call(DESCRIBE, null, { signal: AbortSignal.timeout(withinMs) }).catch(() => undefined);
  }

  private inBackground(work: Promise<unknown>): void {
    const task = work.catch(this.parts.host.reportFault).finally(() => this.background.delete(task));
    this.background.add(task);
  }
}

const joiningAlready = (): GrammarError =>
  new GrammarError("unavailable", "Another link with this machine's token came in.", "Try again.");

const alreadyConnected = (name: string, { hostname }: MachineFacts): GrammarError =>
  new GrammarError(
    "exists",
    `The machine ${name} is already connected, from ${hostname}.`,
    `Stop that one first, or add a machine for each computer. If it is not yours, run \`grammar machine remove ${name}\`.`,
  );

const removed = (): GrammarError =>
  new GrammarError(
    "revoked",
    "The owner has removed this machine.",
    "To join again, get a new token with `grammar machine add NAME`.",
  );
