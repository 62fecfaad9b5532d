import { GrammarError } from "../../kernel/errors.js";
import { type JsonObject, stringifyJson } from "../../kernel/json.js";
import { sleep } from "../../util/time.js";

/** With these and every 5xx, the providers' own SDKs try again. */
const PASSING_STATUSES = [408, 409, 429];
/** How Ollama, llama.cpp, vLLM and OpenRouter say that a model takes no tools. The status may be 500. */
export const TAKES_NO_TOOLS = /not support tools|requires --jinja|enable-auto-tool-choice|support tool use/i;
/** These come with a 429 too, but mean that the money or the day's quota is gone. */
const SPENT = /insufficient_quota|credit_balance_exhausted|spend_limit|"quotaId":"[^"]*PerDay/;
const FIRST_WAIT_MS = 500;
const LONGEST_BACKOFF_MS = 16_000;
const LONGEST_WAIT_MS = 60_000;

export interface Patience {
  retries: number;
  signal: AbortSignal;
  onWait(message: string): void;
}

export const isSpent = ({ body }: JsonObject): boolean => SPENT.test(stringifyJson(body));

const willPass = (details: JsonObject): boolean =>
  (PASSING_STATUSES.includes(Number(details.status)) || Number(details.status) >= 500) &&
  !isSpent(details) &&
  !TAKES_NO_TOOLS.test(stringifyJson(details.body));

/** Sends again after a rate limit or an overload, waiting as long as the provider asks or else ever longer. */
export async function withRetries<T>(send: () => Promise<T>, patience: Patience): Promise<T> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await send();
    } catch (error) {
      if (!(error instanceof GrammarError)) throw error;
      const { details } = error;
      if (!willPass(details)) throw error;
      const waitMs = askedWaitMs(details) ?? backoffMs(attempt);
      if (attempt >= patience.retries || waitMs > LONGEST_WAIT_MS)
        throw error.withDetails({ attempts: attempt + 1, retry_after: Math.ceil(waitMs / 1000) });
      patience.onWait(
        `The provider answered ${details.status}. Trying again in ${Math.ceil(waitMs / 1000)} s.`,
      );
      await sleep(waitMs, patience.signal);
    }
  }
}

/** `Retry-After` holds seconds or a date. Google puts its delay in the body. */
function askedWaitMs({ retry_after, body }: JsonObject): number | undefined {
  const asked = String(retry_after ?? /"retryDelay":"([\d.]+)s"/.exec(stringifyJson(body))?.[1]);
  const waitMs = /^[\d.]+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - Date.now();
  return Number.isNaN(waitMs) ? undefined : Math.max(0, waitMs);
}

/** The jitter keeps agents that were refused together from coming back together. */
const backoffMs = (attempt: number): number =>
  Math.min(FIRST_WAIT_MS * 2 ** attempt, LONGEST_BACKOFF_MS) * (1 + Math.random() / 2);
