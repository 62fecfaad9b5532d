import { closeSync, openSync, writeSync } from "node:fs";
import type { Readable } from "node:stream";
import type { Secrets } from "./secrets.js";

const HEAD_CHARS = 10_000_000;
const TAIL_CHARS = 100_000;
/** A chunk may end within a secret, so up to this much of an unfinished line waits for the next. */
const HELD_BACK_CHARS = 1000;

/** What a command printed, without secrets. Of endless output it keeps the start and the end. */
export class Transcript {
  private readonly descriptor: number;
  private readonly unfinished = new Map<Readable, string>();
  private headLeft = HEAD_CHARS;
  private overflow = 0;
  private recent = "";

  constructor(
    file: string,
    private readonly secrets: Secrets,
  ) {
    this.descriptor = openSync(file, "w", 0o600);
  }

  follow(stream: Readable): void {
    stream.setEncoding("utf8").on("data", (chunk: string) => {
      const text = this.secrets.redact((this.unfinished.get(stream) ?? "") + chunk);
      const cut = Math.max(text.lastIndexOf("\n") + 1, text.length - HELD_BACK_CHARS);
      const whole = /[\ud800-\udbff]/.test(text.charAt(cut - 1)) ? cut - 1 : cut;
      this.unfinished.set(stream, text.slice(whole));
      this.add(text.slice(0, whole));
    });
  }

  /** Gives the end of the output. */
  close(): string {
    for (const [stream, text] of this.unfinished) {
      stream.removeAllListeners("data");
      this.add(text);
    }
    const left = this.overflow - TAIL_CHARS;
    if (left > 0) this.write(`\n[${left} characters are left out]\n`);
    if (this.overflow > 0) this.write(this.recent.slice(-this.overflow));
    closeSync(this.descriptor);
    return this.recent;
  }

  private add(text: string): void {
    this.recent = (this.recent + text).slice(-TAIL_CHARS);
    const kept = text.slice(0, this.headLeft);
    this.headLeft -= kept.length;
    this.overflow += text.length - kept.length;
    if (kept) this.write(kept);
  }

  private write(text: string): void {
    try {
      writeSync(this.descriptor, text);
    } catch {
      // A full disk costs the transcript, and not the work.
    }
  }
}
