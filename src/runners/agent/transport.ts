import { secretLookup } from "../../kernel/dispatch/runner.js";
import { GrammarError } from "../../kernel/errors.js";
import { randomHex } from "../../kernel/hash.js";
import type { SendRequest } from "../../kernel/host/host.js";
import {
  isJsonObject,
  type Json,
  type JsonLimits,
  type JsonObject,
  stringifyJson,
} from "../../kernel/json.js";
import { fillText } from "../../kernel/syntax/template.js";
import type { Secrets } from "../../kernel/vault/secrets.js";
import { sleep } from "../../util/time.js";
import { exchange } from "../http/exchange.js";
import type { Endpoint } from "./endpoint.js";

/** The provider packages are given this for a key, so they neither hold a real one nor look in the environment. */
export const NO_KEY = "no-key";

const REASON_CHARS = 500;
/** It never leaves the process, so no text can pass for a marked integer. */
const INTEGER_MARK = randomHex(16);
/** The quotes are escaped where an API holds a call's arguments as JSON text. */
const MARKED_INTEGER = new RegExp(`(\\\\?)"${INTEGER_MARK}(-?\\d+)\\1"`, "g");

export interface Transport extends RetryOptions {
  send: SendRequest;
  secrets: Secrets;
  limits: JsonLimits;
}

/** Without `secrets`, vault variables stand for themselves. */
export function keyHeaders({ headers }: Endpoint, secrets?: Secrets): Record<string, string> {
  return Object.fromEntries(
    headers.map(({ header, value }) => [header, fillText(value, secretLookup(secrets))]),
  );
}

/** The `fetch` of a provider package. It goes out as any row's request does, and its answer is redacted. */
export function fetchFor(endpoint: Endpoint, transport: Transport): typeof fetch {
  const { send, secrets, signal, limits } = transport;
  return async (address, init) => {
    const given = [...new Headers(init?.headers)].filter(([, value]) => !value.endsWith(NO_KEY));
    const request = {
      method: "POST",
      url: new URL(String(address)),
      headers: { ...Object.fromEntries(given), ...keyHeaders(endpoint, secrets) },
      body: unmarkIntegers(String(init?.body)),
      signal,
      repeatable: true,
    };
    try {
      const answer = await withRetries(
        () => exchange(send, request, secrets, limits).then(unlessRefused),
        transport,
      );
      return new Response(markIntegers(secrets.redact(answer)));
    } catch (error) {
      // Redacted before it is shortened, since half a key would no longer be recognised.
      const redacted = secrets.redactError(error);
      throw redacted instanceof GrammarError && redacted.details.body !== undefined
        ? refusal(endpoint, redacted.details)
        : redacted;
    }
  };
}

/** A gateway that has sent its 200 already reports the model's failure in the body. */
function unlessRefused(body: Json): Json {
  if (!isJsonObject(body) || !isJsonObject(body.error)) return body;
  const status = typeof body.error.code === "number" ? body.error.code : 200;
  throw new GrammarError("upstream_error", "The model failed.", "Call again.", { ran: true, status, body });
}

/** The packages would round a long integer, so it passes through them as marked text. */
export const markIntegers = (value: Json): string =>
  JSON.stringify(value, (_name, item: unknown) => (typeof item === "bigint" ? INTEGER_MARK + item : item));

export const unmarkIntegers = (json: string): string => json.replace(MARKED_INTEGER, "$2");

function refusal(endpoint: Endpoint, details: JsonObject): GrammarError {
  const { body, status } = details;
  const error = isJsonObject(body) ? body.error : undefined;
  const reason = isJsonObject(error) ? error.message : error;
  const said = typeof reason === "string" ? `: ${reason.slice(0, REASON_CHARS)}` : ".";
  const message = `${endpoint.provider}/${endpoint.model} answered ${status}${said}`;
  return new GrammarError("upstream_error", message, fixFor(endpoint, details), details);
}

function fixFor({ provider, secretNames }: Endpoint, details: JsonObject): string {
  const { status, attempts } = details;
  if (status === 402 || isQuotaSpent(details))
    return "The account's credit or quota is spent. Ask the owner to check it with the provider.";
  if (status === 401 || status === 403) {
    return secretNames.length > 0
      ? `Ask the owner to check ${secretNames.join(" and ")} in the vault.`
      : "Ask the owner to put a key in the vault, and add key=ITS_NAME after the model.";
  }
  if (status === 404) {
    const hint = provider === "openai" ? " For Chat Completions, the provider is openai-compatible." : "";
    return `Ask the owner to check the model's name, and its address, which usually ends in /v1.${hint}`;
  }
  return attempts
    ? "The provider is busy. Wait for retry_after seconds, and call again."
    : "Read body for the cause. If the conversation grew too long, ask for less.";
}

/** With these and every 5xx, the providers' own SDKs try again. */
const RETRYABLE_STATUSES = [408, 409, 429];
/** How Ollama, llama.cpp, vLLM and OpenRouter say that a model takes no tools. The status may be 500. */
export const TAKES_NO_TOOLS = /not support tools|requires --jinja|enable-auto-tool-choice|support tool use/i;
/** These come with a 429 too, but mean that the money or the day's quota is gone. */
const SPENT = /insufficient_quota|credit_balance_exhausted|spend_limit|"quotaId":"[^"]*PerDay/;
const FIRST_WAIT_MS = 500;
const LONGEST_BACKOFF_MS = 16_000;
const LONGEST_WAIT_MS = 60_000;

interface RetryOptions {
  retries: number;
  signal: AbortSignal;
  onWait(message: string): void;
}

const isQuotaSpent = ({ body }: JsonObject): boolean => SPENT.test(stringifyJson(body));

const isRetryable = (details: JsonObject): boolean =>
  (RETRYABLE_STATUSES.includes(Number(details.status)) || Number(details.status) >= 500) &&
  !isQuotaSpent(details) &&
  !TAKES_NO_TOOLS.test(stringifyJson(details.body));

/** Sends again after a rate limit or an overload, waiting as long as the provider asks or else ever longer. */
async function withRetries<T>(send: () => Promise<T>, options: RetryOptions): Promise<T> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await send();
    } catch (error) {
      if (!(error instanceof GrammarError)) throw error;
      const { details } = error;
      if (!isRetryable(details)) throw error;
      const waitMs = askedWaitMs(details) ?? backoffMs(attempt);
      if (attempt >= options.retries || waitMs > LONGEST_WAIT_MS)
        throw error.withDetails({ attempts: attempt + 1, retry_after: Math.ceil(waitMs / 1000) });
      options.onWait(
        `The provider answered ${details.status}. Trying again in ${Math.ceil(waitMs / 1000)} s.`,
      );
      await sleep(waitMs, options.signal);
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
