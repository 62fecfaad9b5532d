import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { Client, type Reply } from "../../client/client.js";
import type { Connection, Send } from "../../client/transport.js";
import { announcedServers } from "../../hosts/node/announcements.js";
import type { RunningServer } from "../../hosts/node/listen.js";
import type { Settings } from "../../hosts/node/settings.js";
import type { RowKey, RowParameters } from "../../kernel/capability.js";
import { GrammarError } from "../../kernel/errors.js";
import { connectToRunning, withoutLocalhost } from "../server/connection.js";
import { isRunProcess } from "./ownership.js";
import { pause } from "./waiting.js";

const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 5000;
/** About six seconds' worth. */
const MOST_REFUSALS = 5;
/** About ten minutes' worth. A refusal with no receipt most likely means that the server has lost its database. */
const MOST_UNRECORDED_REFUSALS = 120;
const GATEWAY_STATUSES = [502, 503, 504];

/** No answer came, so the request may or may not have run. */
export class NoAnswer extends GrammarError {}

export const hasCode = (error: unknown, ...codes: string[]): error is GrammarError =>
  error instanceof GrammarError && codes.includes(error.code);

/** The run's connection to its server. It finds a restarted server again, and starts one if there is none. */
export class ServerLink {
  private own?: Promise<RunningServer>;
  /** The server belongs to another run and ends with it, so this run may then have to start its own. */
  private isBorrowed = false;
  private isAway = false;
  private connection!: Connection;
  onNotice: (message: string) => void = () => {};

  private constructor(private readonly settings: Settings) {}

  static async open(settings: Settings): Promise<ServerLink> {
    const link = new ServerLink(settings);
    await link.find(true);
    return link;
  }

  get url(): string {
    return this.connection.url;
  }

  call<Key extends RowKey>(key: Key, ...args: RowParameters<Key>): Promise<Reply<Key>> {
    return this.request((client) => client.call(key, ...args));
  }

  /** Makes one request. If no answer comes, it looks for the server again and throws `NoAnswer`. */
  async request<Answer>(make: (client: Client) => Promise<Answer>): Promise<Answer> {
    const { connection } = this;
    let isAnswered = false;
    const send: Send = async (url, request) => {
      const response = await connection.send(url, request);
      const content = await buffer(response.body);
      // A proxy answers for a server that is down, but not in JSON.
      isAnswered = !GATEWAY_STATUSES.includes(response.status) || content.toString("utf8", 0, 1) === "{";
      return { ...response, body: Readable.from([content]) };
    };
    try {
      const answer = await make(new Client(async () => ({ ...connection, send })));
      if (this.isAway) this.onNotice(`The server is back, at ${this.url}.`);
      this.isAway = false;
      return answer;
    } catch (error) {
      if (isAnswered || !(error instanceof GrammarError)) throw error;
      if (!this.isAway) this.onNotice(`The server at ${this.url} has gone away. Waiting for it.`);
      this.isAway = true;
      // A named server does not move, and while it is down nothing would show that the local key is for it.
      if (!process.env.GRAMMAR_URL?.trim()) await this.find(this.isBorrowed).catch(() => {});
      throw new NoAnswer(error.code, error.message, error.fix);
    }
  }

  /** Repeats a request until it is answered. A server that is stopping or starting may first refuse a few. */
  async callWithRetry<Key extends RowKey>(
    signal: AbortSignal,
    key: Key,
    ...args: RowParameters<Key>
  ): Promise<Reply<Key>> {
    let [refusals, unrecorded] = [0, 0];
    for (let delay = FIRST_RETRY_MS; ; delay = Math.min(delay * 2, LONGEST_RETRY_MS)) {
      try {
        return await this.call(key, ...args);
      } catch (error) {
        if (!(error instanceof NoAnswer)) {
          if (!hasCode(error, "internal", "unavailable", "timeout")) throw error;
          if (error.details.receipt) refusals++;
          else if (++unrecorded === MOST_REFUSALS + 1) this.onNotice(`${error.message} Trying again.`);
          if (refusals > MOST_REFUSALS || unrecorded > MOST_UNRECORDED_REFUSALS) throw error;
        }
        await pause(delay, signal);
        if (signal.aborted) throw error;
      }
    }
  }

  /** A wrong address or credential is refused at the start, and not waited out. */
  async check(): Promise<void> {
    await new Client(async () => this.connection).call("WORK_LIST", { limit: 1 });
  }

  async close(): Promise<void> {
    await (await this.own)?.close();
  }

  private async find(mayServe: boolean): Promise<void> {
    const { settings } = this;
    let found = await connectToRunning(settings, process.env);
    if (!found && mayServe) {
      this.own ??= import("../../hosts/node/listen.js").then(({ listen }) =>
        listen({ ...settings, host: "127.0.0.1", port: 0, publicUrl: undefined, isCommand: true }),
      );
      found = await connectToRunning(settings, { ...process.env, GRAMMAR_URL: (await this.own).url });
    }
    if (!found) return;
    this.connection = found;
    const announced = announcedServers(settings.data).find(({ url }) => url === withoutLocalhost(this.url));
    if (announced) this.isBorrowed = isRunProcess(settings.data, announced.pid);
  }
}
