import { z } from "zod";
import { randomHex } from "../hash.js";
import type { Socket } from "../host/socket.js";
import { Channel, FRAME } from "./channel.js";

/**
 * @reference format Machine link
 * The link is a WebSocket at `/api/machine-link`, with its version in `x-grammar-link`. A machine's token opens
 * nothing else, and no other credential opens the link. A machine sees its calls' arguments, and the secrets of only
 * those processes that it starts. All that it sends is checked and bounded, but it can lie about a result, and so
 * about a task's tests.
 *
 * | When | The call answers `unavailable` |
 * |---|---|
 * | The machine is away | At once, with `ran: false` |
 * | It sleeps, and its link looks open | Likewise for a command, after 10 seconds. A call to a running MCP server is cut off with the link |
 * | The link is lost, or `join` is killed | With `ran: true` and `state: "interrupted"`. It is never sent again, its `Idempotency-Key` stays taken, and a flow ends without taking a branch. The machine's processes are ended |
 *
 * The machine pings every 10 seconds, and either side gives up after 30 to 40 seconds of silence. The machine then
 * dials again, with pauses of up to 15 seconds, and its MCP servers start afresh. A second join displaces only a link
 * that does not answer within 10 seconds. `machine_silence_seconds` scales these times.
 *
 * On PostgreSQL, other nodes reach a machine by `LISTEN` and `NOTIFY`, encrypted under the vault key. A lost message,
 * or ten seconds' silence, cuts the call. On SQLite only the process with the link reaches it, and a server embedded
 * with `listen: false` takes no machines.
 */
export const LINK_PATH = "/api/machine-link";
/** The machine names its version in this header. It changes when either side could misread the other. */
export const VERSION_HEADER = "x-grammar-link";
export const LINK_VERSION = "1";

const ID_BYTES = 8;
const DATA_BYTES = 64 * 1024;
export const LARGEST_FRAME = ID_BYTES + 1 + DATA_BYTES;

/**
 * What the server says as text: that the machine is in, that the server has woken and knows of no open call, or why
 * the machine is not in. A refused handshake's body fits too.
 */
export const notice = z.union([
  z.object({ joined: z.string(), silence_seconds: z.number().min(1) }),
  z.object({ resumed: z.literal(true) }),
  z.object({ error: z.string(), message: z.string(), fix: z.string() }),
]);

export type Notice = z.output<typeof notice>;

/** The channels on one socket. Each binary frame starts with its channel's id. Only the server opens one. */
export class Link {
  private readonly channels = new Map<string, Channel>();
  private readonly life = new AbortController();

  constructor(
    private readonly socket: Socket,
    /** Given on the machine's side. */
    private readonly serve?: (channel: Channel) => void,
  ) {}

  get ended(): AbortSignal {
    return this.life.signal;
  }

  /** Ids are random, so that a server which has forgotten its channels mistakes no late frame for a new one's. */
  open(): Channel {
    const id = randomHex(ID_BYTES);
    const channel = this.add(id);
    if (this.ended.aborted) channel.drop();
    else this.send(id, Uint8Array.of(FRAME.open));
    return channel;
  }

  /** A side that breaks the rules loses the link. */
  receive(bytes: Uint8Array): void {
    if (this.ended.aborted) return;
    const id = Buffer.from(bytes.subarray(0, ID_BYTES)).toString("hex");
    const frame = bytes.subarray(ID_BYTES);
    const channel = this.channels.get(id);
    const opens = frame[0] === FRAME.open;
    if (opens && this.serve && !channel) this.serve(this.add(id));
    // Frames for a channel that this side has closed may still be on their way.
    else if (opens || frame.length === 0 || channel?.receive(frame) === false) this.close();
  }

  close(): void {
    if (this.ended.aborted) return;
    this.life.abort();
    this.dropChannels();
    this.socket.close();
  }

  dropChannels(): void {
    for (const channel of this.channels.values()) channel.drop();
  }

  private add(id: string): Channel {
    const channel = new Channel((frame) => this.send(id, frame), DATA_BYTES);
    this.channels.set(id, channel);
    channel.ended.addEventListener("abort", () => this.channels.delete(id));
    return channel;
  }

  private send(id: string, frame: Uint8Array): void {
    this.socket.send(Buffer.concat([Buffer.from(id, "hex"), frame]));
  }
}
