import { GrammarError, messageOf } from "../../../kernel/errors.js";
import type { Embed, RemoteModel, SendRequest } from "../../../kernel/host/host.js";
import { isJsonObject, tryParseJson } from "../../../kernel/json.js";
import { Secrets } from "../../../kernel/vault/secrets.js";
import type { Vault } from "../../../kernel/vault/vault.js";
import { untilAborted } from "../../../util/time.js";
import { badAnswer, type Vector, vectorsOf } from "./vectors.js";

/** Longer texts are cut, since the smallest models take no more. */
const MOST_CHARS = 1000;

/** Calls the model with a timeout, and validates its answers. */
export class EmbeddingsModel {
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

const SHOWN_CHARS = 300;

/** Asks an OpenAI-compatible `/embeddings`. The key is read each time, so it can be set while the server runs. */
export function remoteEmbed({ url: base, model, key }: RemoteModel, vault: Vault, send: SendRequest): Embed {
  const url = new URL(`${base.replace(/(?:\/embeddings)?\/*$/, "")}/embeddings`);
  return async (input, signal) => {
    const secrets = key ? new Secrets(await vault.read([key], url.host)) : Secrets.NONE;
    secrets.requireAllowedAt(url);
    const headers = {
      "content-type": "application/json",
      ...(key && { authorization: `Bearer ${secrets.valueOf(key)?.trim()}` }),
    };
    const body = JSON.stringify({ model, input });
    const response = await send({ method: "POST", url, headers, body, signal, repeatable: true }).catch(
      (error) => {
        throw signal.aborted ? error : secrets.redactError(error);
      },
    );
    const text = new TextDecoder().decode(response.body);
    if (response.status !== 200) {
      throw new GrammarError(
        "upstream_error",
        `${url.host} answered ${response.status}: ${String(secrets.redact(text)).slice(0, SHOWN_CHARS)}`,
        "Check --embeddings, --embeddings-model and --embeddings-key.",
      );
    }
    const answer = tryParseJson(text);
    if (!isJsonObject(answer) || !Array.isArray(answer.data))
      throw badAnswer("an answer with no list named data");
    return answer.data
      .filter(isJsonObject)
      .sort((first, second) => Number(first.index ?? 0) - Number(second.index ?? 0))
      .map(({ embedding }) => embedding);
  };
}

const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 60_000;

/** Remembers a failure, and waits twice as long after each one in a row. */
export class BackOff {
  error?: string;
  private waitMs = FIRST_WAIT_MS;
  private until = 0;

  get isWaiting(): boolean {
    return performance.now() < this.until;
  }

  /** It has failed so often that the waits grow no longer. */
  get isAtLongest(): boolean {
    return this.waitMs === LONGEST_WAIT_MS;
  }

  failed(error: unknown): void {
    this.error = error instanceof GrammarError ? `${error.message} ${error.fix}` : messageOf(error);
    // Requests that fail together are one failure.
    if (this.isWaiting) return;
    this.until = performance.now() + this.waitMs;
    this.waitMs = Math.min(2 * this.waitMs, LONGEST_WAIT_MS);
  }

  succeeded(): void {
    this.error = undefined;
    this.waitMs = FIRST_WAIT_MS;
    this.until = 0;
  }
}
