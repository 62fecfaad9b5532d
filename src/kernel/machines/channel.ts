/** How many bytes one side may have sent that the other has not yet read. */
const WINDOW = 256 * 1024;
/** A reader acknowledges this many bytes at a time, and the writer may then send as many more. */
const ACK_BYTES = WINDOW / 2;

/** A frame's first byte. */
export const FRAME = { open: 0, data: 1, ack: 2, close: 3 } as const;

/** Bytes in both directions, in order, for one call. A writer waits for its reader, so neither side buffers much. */
export class Channel {
  private readonly life = new AbortController();
  private readonly unread: Uint8Array[] = [];
  private maySend = WINDOW;
  private mayReceive = WINDOW;
  private writing: Promise<unknown> = Promise.resolve();
  private wakeReader?: () => void;
  private wakeWriter?: () => void;

  constructor(
    private readonly transmit: (frame: Uint8Array) => void,
    private readonly frameBytes: number,
  ) {}

  /** Aborted when either side has closed it, or what carried it is lost. */
  get ended(): AbortSignal {
    return this.life.signal;
  }

  /** Gives false if the channel ended before all was sent. */
  write(bytes: Uint8Array): Promise<boolean> {
    const written = this.writing.then(() => this.send(bytes));
    this.writing = written;
    return written;
  }

  /** For one reader. What arrived before the end is still given. */
  async *read(): AsyncGenerator<Uint8Array> {
    let unacknowledged = 0;
    while (this.unread.length > 0 || !this.ended.aborted) {
      if (this.unread.length === 0) await new Promise<void>((wake) => (this.wakeReader = wake));
      for (const chunk of this.unread.splice(0)) {
        yield chunk;
        unacknowledged += chunk.length;
        for (; unacknowledged >= ACK_BYTES && !this.ended.aborted; unacknowledged -= ACK_BYTES) {
          this.mayReceive += ACK_BYTES;
          this.transmit(Uint8Array.of(FRAME.ack));
        }
      }
    }
  }

  /** Takes a frame from the other side. Gives false for one that breaks the rules. */
  receive(frame: Uint8Array): boolean {
    const [kind, data] = [frame[0], frame.subarray(1)];
    if (kind === FRAME.data && data.length > 0 && data.length <= this.mayReceive) {
      this.mayReceive -= data.length;
      // A copy, since a short frame may be a view of a large buffer.
      this.unread.push(new Uint8Array(data));
      this.wakeReader?.();
    } else if (kind === FRAME.ack && this.maySend + ACK_BYTES <= WINDOW) {
      this.maySend += ACK_BYTES;
      this.wakeWriter?.();
    } else if (kind === FRAME.close) this.drop();
    else return false;
    return true;
  }

  close(): void {
    if (!this.ended.aborted) this.transmit(Uint8Array.of(FRAME.close));
    this.drop();
  }

  /** Ends it without telling the other side. */
  drop(): void {
    this.life.abort();
    this.wakeReader?.();
    this.wakeWriter?.();
  }

  private async send(bytes: Uint8Array): Promise<boolean> {
    for (let sent = 0; sent < bytes.length; ) {
      if (this.ended.aborted) return false;
      const piece = bytes.subarray(sent, sent + Math.min(this.frameBytes, this.maySend));
      if (piece.length === 0) await new Promise<void>((wake) => (this.wakeWriter = wake));
      else {
        sent += piece.length;
        this.maySend -= piece.length;
        this.transmit(Buffer.concat([Uint8Array.of(FRAME.data), piece]));
      }
    }
    return true;
  }
}

/** Carries each one's bytes to the other, until either ends. */
export function splice(first: Channel, second: Channel): void {
  const carry = async (from: Channel, to: Channel): Promise<void> => {
    // If `to` has ended, the other direction closes `from`, once it has carried what `to` had left.
    for await (const chunk of from.read()) await to.write(chunk);
    to.close();
  };
  void carry(first, second);
  void carry(second, first);
}
