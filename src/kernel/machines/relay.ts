import { randomHex } from "../hash.js";
import type { NodeBus } from "../store/store.js";
import type { Vault } from "../vault/vault.js";
import { Channel, splice } from "./channel.js";
import type { Link } from "./link.js";

/** Encoded, sealed and encoded again, this fits in a message of the bus. */
const DATA_BYTES = 4096;
const BEAT_MS = 1000;
/** So many beats with no word from the other node cut a channel. */
const MOST_SILENT_BEATS = 10;

/** A channel's messages are numbered, so that a lost one is noticed. The first names the link, and a beat has no frame. */
type ChannelMessage = { from: string; channel: string; number: number; link?: string; frame?: string };
type Message = ChannelMessage | { review: string };

interface Relayed {
  channel: Channel;
  post(content: Pick<ChannelMessage, "link" | "frame">): void;
  received: number;
  silentBeats: number;
}

interface RelayParts {
  bus: NodeBus;
  vault: Pick<Vault, "seal" | "open">;
  node: string;
  reportFault(error: unknown): void;
  /** The link with this id, if this node holds it. */
  linkOf(id: string): Link | undefined;
  /** Another node has removed or replaced this link's machine. */
  review(id: string): void;
}

/** Carries channels between a node that makes a call and the node that holds the machine's link. */
export class Relay {
  private readonly channels = new Map<string, Relayed>();
  private beating?: ReturnType<typeof setInterval>;

  constructor(private readonly parts: RelayParts) {}

  listen(): Promise<void> {
    return this.parts.bus.listen(this.parts.node, (sealed) => this.orLose(() => this.receive(sealed)));
  }

  reaches(node: string): Promise<boolean> {
    return this.parts.bus.isListening(node);
  }

  async open(node: string, link: string): Promise<Channel | undefined> {
    const [isThere] = await Promise.all([this.reaches(node), this.listen()]);
    if (!isThere) return undefined;
    const { channel, post } = this.add(randomHex(12), node, 0);
    post({ link });
    return channel;
  }

  askToReview(node: string, link: string): void {
    this.send(node, { review: link });
  }

  close(): void {
    for (const { channel } of this.channels.values()) channel.close();
  }

  /** Requests hold secrets, which must not reach the database or its log in clear. */
  private send(node: string, message: Message): void {
    const { bus, vault } = this.parts;
    this.orLose(() => bus.send(node, vault.seal(JSON.stringify(message), `relay ${node}`)));
  }

  /** The vault key's file may be unreadable. The message is then lost, like any other. */
  private orLose(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.parts.reportFault(error);
    }
  }

  private receive(sealed: string): void {
    const { vault, node, review } = this.parts;
    const opened = vault.open(sealed, `relay ${node}`);
    if (opened === undefined) return;
    const message = JSON.parse(opened) as Message;
    if ("review" in message) review(message.review);
    else this.deliver(message);
  }

  private deliver(message: ChannelMessage): void {
    const relayed = this.channels.get(message.channel);
    if (relayed) {
      relayed.silentBeats = 0;
      const isWhole = message.number === relayed.received++;
      if (!isWhole || (message.frame && !relayed.channel.receive(Buffer.from(message.frame, "base64"))))
        relayed.channel.close();
    } else if (message.link) {
      const { channel } = this.add(message.channel, message.from, 1);
      const onward = this.parts.linkOf(message.link)?.open();
      if (onward) splice(channel, onward);
      else channel.close();
    }
  }

  private add(id: string, peer: string, received: number): Relayed {
    let sent = 0;
    const post: Relayed["post"] = (content) =>
      this.send(peer, { from: this.parts.node, channel: id, number: sent++, ...content });
    const channel = new Channel(
      (frame) => post({ frame: Buffer.from(frame).toString("base64") }),
      DATA_BYTES,
    );
    const relayed = { channel, post, received, silentBeats: 0 };
    this.channels.set(id, relayed);
    this.beating ??= setInterval(() => this.beat(), BEAT_MS);
    channel.ended.addEventListener("abort", () => {
      this.channels.delete(id);
      if (this.channels.size > 0) return;
      clearInterval(this.beating);
      this.beating = undefined;
    });
    return relayed;
  }

  private beat(): void {
    for (const relayed of this.channels.values()) {
      if (++relayed.silentBeats > MOST_SILENT_BEATS) relayed.channel.close();
      else relayed.post({});
    }
  }
}
