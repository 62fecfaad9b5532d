import type { App } from "../../app.js";
import { AnswerLoad, CROWDED_PATIENCE_MS, SMALL_ANSWER_BYTES } from "../../doors/http/answer-limiter.js";
import { isStream } from "../../doors/http/io.js";
import { statusOf } from "../../kernel/errors.js";
import type { Limits } from "../../kernel/limits.js";
import { untilAborted } from "../../util/time.js";
import type { IdentityStream } from "./platform.js";

declare const IdentityTransformStream: new () => IdentityStream;
declare const FixedLengthStream: new (bytes: number) => IdentityStream;

const REQUEST_TIMEOUT = 408;

/** Cloudflare sets the header, whatever the caller sent, and so does the local workerd's socket. */
export const addressOf = (bindings: unknown): string =>
  (bindings as { address?: string }).address ?? "unknown";

/** Does what a listener would: names the caller, and bounds the time that a body takes to come or to be read. */
export function serveRequests(serve: App["fetch"], limits: Limits): App["fetch"] {
  return async (request, bindings) => {
    const answerLoad = new AnswerLoad();
    const address = request.headers.get("cf-connecting-ip");
    const late = new AbortController();
    const timer =
      request.body && setTimeout(() => late.abort(), Math.min(limits.request_seconds * 1000, 2 ** 31 - 1));
    try {
      const response = await serve(withDeadline(request, late.signal), { ...bindings, address, answerLoad });
      if (late.signal.aborted && response.status === statusOf("cancelled")) {
        answerLoad.release();
        return new Response(response.body, { status: REQUEST_TIMEOUT, headers: response.headers });
      }
      return await followed(response, answerLoad, request.signal, limits);
    } catch (error) {
      answerLoad.release();
      throw error;
    } finally {
      if (timer) clearTimeout(timer);
    }
  };
}

function withDeadline(request: Request, late: AbortSignal): Request {
  // A GET can come with a body, which no route reads and no new request may have.
  if (!request.body || request.method === "GET" || request.method === "HEAD") return request;
  const reader = request.body.getReader();
  const body = new ReadableStream(
    {
      async pull(controller) {
        const { done, value } = await untilAborted(reader.read(), late);
        if (done) controller.close();
        else controller.enqueue(value);
      },
    },
    { highWaterMark: 0 },
  );
  return new Request(request, { body, signal: request.signal });
}

/** Hands a large answer or a stream over piece by piece, which shows how fast it is read. */
async function followed(
  response: Response,
  load: AnswerLoad,
  hungUp: AbortSignal,
  limits: Limits,
): Promise<Response> {
  const { body } = response;
  const whole = body && !isStream(response) ? new Uint8Array(await response.arrayBuffer()) : undefined;
  if (!body || (whole && whole.length <= SMALL_ANSWER_BYTES)) {
    // What the door counted may have been dropped since, as the body of an answer to HEAD is.
    load.release();
    return whole ? new Response(whole, response) : response;
  }
  const { readable, writable } = whole ? new FixedLengthStream(whole.length) : new IdentityTransformStream();
  const source = whole ? streamOf(whole) : body;
  void copy(source.getReader(), writable.getWriter(), load, hungUp, limits.answer_idle_seconds * 1000);
  return new Response(readable, response);
}

const streamOf = (bytes: Uint8Array): ReadableStream<Uint8Array> =>
  new ReadableStream({
    start(controller) {
      controller.enqueue(bytes);
      controller.close();
    },
  });

/** Counts what waits in memory, and drops a reader that has stopped. */
async function copy(
  reader: ReadableStreamDefaultReader<Uint8Array>,
  writer: WritableStreamDefaultWriter<Uint8Array>,
  load: AnswerLoad,
  hungUp: AbortSignal,
  patienceMs: number,
): Promise<void> {
  const stalled = new AbortController();
  const ended = AbortSignal.any([hungUp, stalled.signal]);
  const write = async (piece: Uint8Array): Promise<void> => {
    const stepMs = Math.min(CROWDED_PATIENCE_MS, patienceMs);
    let waitedMs = 0;
    const timer = setInterval(() => {
      waitedMs += stepMs;
      if (waitedMs >= patienceMs || load.isCrowdingOthers) stalled.abort();
    }, stepMs);
    await untilAborted(writer.write(piece), ended).finally(() => clearInterval(timer));
  };
  try {
    for (;;) {
      const { done, value } = await untilAborted(reader.read(), ended);
      if (done) return await writer.close();
      load.hold(value.length);
      for (let at = 0; at < value.length; at += SMALL_ANSWER_BYTES)
        await write(value.subarray(at, at + SMALL_ANSWER_BYTES));
      load.hold(0);
    }
  } catch (error) {
    for (const ending of [reader.cancel(error), writer.abort(error)]) ending.catch(() => {});
  } finally {
    load.release();
  }
}
