import type { Context } from "hono";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import type { Json, JsonLimits } from "../../kernel/json.js";
import { parseInTurns } from "../../kernel/large-json.js";
import { type Limits, overLimit, smallBodyBytes } from "../../kernel/limits.js";
import { isRead } from "./credentials.js";
import type { RequestLoad } from "./load-limiter.js";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Up to this size, a body costs less to parse than its request does to serve. */
const TINY_BYTES = 4096;

/** Each `admit` is asked at most once, when the body turns out to be that large, and throws to refuse it. */
export interface BodyTerms {
  /** It is a URL-encoded form, which is read as an object of texts. */
  isForm: boolean;
  /** Before a body that is more than tiny is parsed. */
  admitParsing(): void;
  /** Before a body that is more than small is read. */
  admitLarge(): void;
  jsonLimits(): JsonLimits;
  /** Resolves when it is the caller's turn at the serving thread again. */
  giveWay(): Promise<void>;
}

/** The request's JSON, with long integers intact, or undefined when it has no body. */
export async function readJson(
  context: Context,
  limits: Limits,
  load: RequestLoad,
  terms: BodyTerms,
): Promise<Json | undefined> {
  if (isRead(context)) return undefined;
  const bytes = await readBytes(context, limits, load, terms).catch((error: unknown) => {
    throw error instanceof GrammarError ? error : cutShort(limits);
  });
  if (bytes.length === 0) return undefined;
  const giveWay = (): Promise<void> => terms.giveWay();
  if (bytes.length > TINY_BYTES) terms.admitParsing();
  if (bytes.length > smallBodyBytes(limits)) await giveWay();
  if (terms.isForm) return Object.fromEntries(new URLSearchParams(Buffer.from(bytes).toString()));
  try {
    return await parseInTurns(utf8.decode(bytes), terms.jsonLimits(), { giveWay });
  } catch (error) {
    if (error instanceof GrammarError) throw error;
    // The parser's own words quote the text, which may hold a secret.
    const position = /position \d+/.exec(messageOf(error))?.[0];
    const message = `The request's body is not valid JSON in UTF-8${position ? `, at ${position}` : ""}.`;
    throw new GrammarError(
      "bad_request",
      message,
      'Send one JSON object, such as {"key":"ECHO","body":"hello"}.',
    );
  }
}

const cutShort = ({ request_seconds }: Limits): GrammarError =>
  new GrammarError(
    "cancelled",
    `The request's body broke off, or took longer than the limit request_seconds (${request_seconds}).`,
    "Send it again.",
  );

async function readBytes(
  { req }: Context,
  limits: Limits,
  load: RequestLoad,
  terms: BodyTerms,
): Promise<Uint8Array> {
  let allowed = smallBodyBytes(limits);
  function allow(size: number): void {
    if (allowed < limits.request_bytes) terms.admitLarge();
    allowed = limits.request_bytes;
    if (size > allowed) throw overLimit("The request's body", "request_bytes", allowed);
  }
  const declared = Number(req.header("content-length"));
  if (declared >= 0) {
    if (declared > allowed) allow(declared);
    load.grow(declared);
    return new Uint8Array(await req.arrayBuffer());
  }
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of req.raw.body?.values({ preventCancel: true }) ?? []) {
      size += chunk.length;
      if (size > allowed) allow(size);
      load.grow(chunk.length);
      chunks.push(chunk);
    }
  } catch (error) {
    // Left unread, the rest would block the connection, which would then be cut under the caller's next request.
    req.raw.body?.pipeTo(new WritableStream()).catch(() => {});
    throw error;
  }
  return Buffer.concat(chunks);
}
