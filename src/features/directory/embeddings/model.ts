import { GrammarError } from "../../../kernel/errors.js";
import type { Embed } from "../../../kernel/host/embeddings.js";
import { untilAborted } from "../../../util/until-aborted.js";
import { type Vector, vectorsOf } from "./vector.js";

/** Within what the smallest models take. */
const MOST_CHARS = 1000;

/** A model whose answers are checked, and come in time or not at all. */
export class Model {
  private readonly running = new Set<AbortController>();
  private isClosed = false;

  constructor(private readonly embed: Embed) {}

  async vectors(texts: string[], allowedMs: number, dimensions?: number): Promise<Vector[]> {
    if (this.isClosed) throw new Error("The server is stopping.");
    const request = new AbortController();
    const timer = setTimeout(() => request.abort(tooSlow(allowedMs)), allowedMs);
    this.running.add(request);
    try {
      // A cut through a surrogate pair would leave text that some servers refuse.
      const clipped = texts.map((text) => text.slice(0, MOST_CHARS).replace(/\p{Cs}/gu, ""));
      const answer = await untilAborted(this.embed(clipped, request.signal), request.signal);
      return vectorsOf(answer, texts.length, dimensions);
    } finally {
      clearTimeout(timer);
      this.running.delete(request);
    }
  }

  close(): void {
    this.isClosed = true;
    for (const request of this.running) request.abort();
  }
}

const tooSlow = (allowedMs: number): GrammarError =>
  new GrammarError(
    "timeout",
    `The embeddings model gave no answer within ${allowedMs} ms.`,
    "Use a smaller or nearer model.",
  );
