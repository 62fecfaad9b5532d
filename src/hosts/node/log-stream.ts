import { writeSync } from "node:fs";
import { now } from "../../util/time.js";

const MAX_WAITING_BYTES = 2 ** 20;
const RETRY_MS = 50;

/**
 * Standard error, for a reader who may be slow or gone. Node's own stream would keep unread lines without
 * bound, and hold up the process's exit for them.
 */
class LogStream {
  private readonly waiting: Buffer[] = [];
  private waitingBytes = 0;
  private dropped = 0;
  private retry?: NodeJS.Timeout;

  write(entry: object): void {
    if (this.waitingBytes > MAX_WAITING_BYTES) this.dropped++;
    else this.enqueue(entry);
    if (!this.retry) this.flush();
  }

  private enqueue(entry: object): void {
    const line = Buffer.from(`${JSON.stringify({ time: now(), ...entry })}\n`);
    this.waiting.push(line);
    this.waitingBytes += line.length;
  }

  private flush(): void {
    this.retry = undefined;
    for (let line = this.waiting[0]; line; line = this.waiting[0]) {
      const taken = offer(line);
      this.waitingBytes -= taken;
      if (taken < line.length) {
        this.waiting[0] = line.subarray(taken);
        this.retry = setTimeout(() => this.flush(), RETRY_MS).unref();
        return;
      }
      this.waiting.shift();
      if (this.waiting.length === 0 && this.dropped > 0) {
        this.enqueue({ level: "warn", event: "lines_dropped", count: this.dropped });
        this.dropped = 0;
      }
    }
  }
}

/** Gives the number of bytes that need not be offered again. */
function offer(bytes: Buffer): number {
  try {
    // Opening process.stderr is what makes a pipe non-blocking. A worker thread's has no descriptor.
    return writeSync(process.stderr.fd ?? 2, bytes);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EAGAIN" ? 0 : bytes.length;
  }
}

export const logStream = new LogStream();
