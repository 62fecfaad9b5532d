import { z } from "zod";
import type { Answer } from "../../kernel/answer.js";
import { callArguments, parseArguments } from "../../kernel/arguments.js";
import { noCredential, unauthorized } from "../../kernel/authority/refusals.js";
import type { Capability } from "../../kernel/capability.js";
import type { CallOptions, Progress } from "../../kernel/context.js";
import { type Dispatcher, runTags } from "../../kernel/dispatch/dispatcher.js";
import { GrammarError } from "../../kernel/errors.js";
import { stringifyJson } from "../../kernel/json.js";
import type { Limits } from "../../kernel/limits.js";
import { answerPage, isOpenedInBrowser } from "./answer-pages.js";
import type { Visit } from "./entrance.js";
import { declineLookAhead, isBehind, requireObject, respond, STREAM_BACKLOG, STREAM_HEADERS } from "./io.js";

/**
 * @reference format Calls
 * A call is a row's key and its arguments, in one of four spellings.
 *
 * | Spelling | Example |
 * |---|---|
 * | HTTP | `POST /api/dispatch` with `{"key": "ECHO", "body": "hello"}` |
 * | Tag | `POST /api/dispatch` with `{"emit": "Checking: [ECHO]hello[/ECHO]"}` |
 * | MCP | `tools/call` of `ECHO` with `{"text": "hello"}` |
 * | curl | The row's `invocation_curl`, in bash or zsh with `TERMINAL_KEY` set |
 *
 * A token goes in `Authorization: Bearer`. The owner key goes in `x-terminal-key`; only MCP also takes it as Bearer.
 *
 * **Arguments.** `body` is split on `|` in ARGS order, and the last argument takes the rest as it is. In earlier ones,
 * `\|` is a pipe and `\\` a backslash. An empty piece leaves out an optional argument. Arrays and objects are JSON. Or
 * send `args`, as an array or an object by name. Values are converted to their declared types, and integers keep up to
 * 10,000 digits.
 *
 * **Tags.** `emit` runs each `[KEY]body[/KEY]` in order, even after a failure, and answers `{runs, ignored}`. Tags are
 * upper case and do not nest. `[\/KEY]` is a literal closer, and a surplus closer refuses that call. Unclosed tags,
 * and those in Markdown code or `[REPLY]`, do not run: `ignored` lists the first hundred.
 *
 * **Answers.** Success is `{ok, ran, key, result, receipt, ms}`. `result` is parsed JSON, else text, else
 * `{mime_type, base64}`. A REST route takes named arguments from its path, query and body, and puts the result's
 * fields beside `ok`. A [failure](errors.md) may add `argument`, `current_hash` and `content`, `limit` and `maximum`,
 * `retry_after`, `vault_names`, an upstream's `status` and `body`, or a command's `exit_code` and `stderr`.
 *
 * | Option | Effect |
 * |---|---|
 * | `select` | Returns this JMESPath over the result; the receipt keeps the whole. Up to 2,000 characters, without `let`, `$`, `trim`, `pad` or `replace`, and bounded in steps and output |
 * | `shape: true` | Runs nothing, and shows the request with `preview: true` |
 * | `stream: true` | JSON Lines: `{"update": {"message": "…"}}` for each step of a flow or agent, then the answer. The status is always 200, so read `ok`. Disconnecting cancels the call |
 *
 * A result past `model_result_chars` reaches a model cut short, with an outline.
 * [`RECEIPT_READ`](rows.md#receipt_read) gives any part: the value if it is short, or else
 * `{text, offset, next_offset, total_chars}`.
 */
export const dispatchRequest = z.strictObject({
  key: z.string().optional().describe("the row to call"),
  body: z.string().optional().describe("its arguments in ARGS order, split on |"),
  args: callArguments.optional().describe("in place of body: an array, or an object by name"),
  select: z.string().optional().describe("JMESPath over the result"),
  shape: z.boolean().optional().describe("show the redacted request and run nothing"),
  repairs: z.string().optional().describe("the receipt of a failure that this call mends"),
  stream: z.boolean().optional().describe("answer in JSON Lines: each update as it happens, then the answer"),
  replay: z.string().optional().describe("in place of key: a receipt whose call is made again"),
  as_owner: z.boolean().optional().describe("with replay: use the owner's reach, and not the first caller's"),
  emit: z.string().optional().describe("in place of key: text whose [KEY]body[/KEY] tags are run in order"),
});

/** `POST /api/dispatch`: the HTTP, curl and tag spellings. */
export async function serveDispatch(
  dispatcher: Dispatcher,
  limits: Limits,
  { callOptions, readBody }: Visit,
): Promise<Response> {
  if (callOptions.caller.kind === "anonymous") throw noCredential();
  const request = parseArguments(dispatchRequest, requireObject(await readBody()), "bad_request");
  const { key, body, args, select, shape, repairs, replay, as_owner, emit, stream } = request;
  if (emit !== undefined) {
    refuseOthers(request, ["emit", "shape"]);
    return respond({
      ok: true,
      ...(await runTags(dispatcher, emit, callOptions, { maxTags: limits.tags, shape })),
    });
  }
  if (replay !== undefined) {
    refuseOthers(request, ["replay", "as_owner", "select", "repairs"]);
    return respond(
      await dispatcher.dispatch(
        { key: "RECEIPT_REPLAY", args: { id: replay, as_owner }, select, repairs },
        callOptions,
      ),
    );
  }
  if (as_owner !== undefined) throw badRequest("as_owner goes only with replay.");
  if (key === undefined) throw badRequest("The request has no key.");
  if (body !== undefined && args !== undefined) throw badRequest("The request has both body and args.");
  const call = { key, body, args, select, shape, repairs };
  if (stream) {
    return respondInLines((watch) => {
      const answering = dispatcher.dispatch(call, { ...callOptions, ...watch });
      return callOptions.keepInFlight?.(answering) ?? answering;
    });
  }
  return respond(await dispatcher.dispatch(call, callOptions));
}

function refuseOthers(request: object, allowed: string[]): void {
  const other = Object.keys(request).find((field) => !allowed.includes(field));
  if (other) throw badRequest(`${allowed[0]} cannot be sent with ${other}.`);
}

const badRequest = (message: string): GrammarError =>
  new GrammarError("bad_request", message, 'Send {"key", "body"}, {"key", "args"}, {"emit"} or {"replay"}.');

/** JSON Lines: each update as it happens, then the answer. A reader who leaves cancels the call. */
function respondInLines(
  run: (watch: Pick<CallOptions, "cancelSignal" | "onProgress">) => Promise<Answer>,
): Response {
  const ended = new AbortController();
  const body = new ReadableStream<Uint8Array>(
    {
      start(controller) {
        let isAnswered = false;
        const write = (line: object): void => {
          if (!isAnswered && !ended.signal.aborted)
            controller.enqueue(Buffer.from(`${stringifyJson(line)}\n`));
        };
        const onProgress = (update: Progress): void => {
          if (!isBehind(controller)) write({ update });
        };
        void run({ cancelSignal: ended.signal, onProgress }).then((answer) => {
          write(answer);
          isAnswered = true;
          if (!ended.signal.aborted) controller.close();
        });
      },
      cancel: () => ended.abort(),
    },
    STREAM_BACKLOG,
  );
  return new Response(body, { headers: { "content-type": "application/x-ndjson", ...STREAM_HEADERS } });
}

/**
 * @reference format URL lanes
 * A model that can only open links calls `GET /web/run/KEY?body=…&share=TOKEN` or
 * `GET /api/dispatch?invoke=KEY&body=…&share=TOKEN`. The token must last an hour or less, be scoped only by `row:`,
 * `rows:` or `pfx:`, and name nothing sensitive. There it cannot mint, revoke or replay. A token anywhere else in a URL
 * is refused.
 *
 * Answers are `no-store` and `no-referrer`, and a `HEAD` or a prefetch runs nothing. The answer is JSON, or a page if
 * the request accepts `text/html` and has `Sec-Fetch-Dest: document` or `Upgrade-Insecure-Requests: 1`.
 */

const laneQuery = z.strictObject({
  share: z.string(),
  invoke: z.string().optional(),
  body: z.string().optional(),
  select: z.string().optional(),
  repairs: z.string().optional(),
});

/** A call by GET, for models that can only open links. */
export async function serveUrlLane(
  dispatcher: Dispatcher,
  capabilities: Capability[],
  { context, callOptions }: Visit,
): Promise<Response> {
  if (callOptions.caller.kind === "anonymous")
    throw unauthorized("This link has no token.", "Add &share= and a short-lived token.");
  const declined = declineLookAhead(context);
  if (declined) return declined;
  const { req } = context;
  const { invoke, body, select, repairs } = parseArguments(laneQuery, req.query(), "bad_request");
  const answer = await dispatcher.dispatch(
    { key: req.param("key") ?? invoke ?? "", body, select, repairs },
    callOptions,
  );
  if (!isOpenedInBrowser(context)) return respond(answer);
  return answerPage(
    callOptions.baseUrl,
    answer,
    capabilities.find(({ key }) => key === answer.key)?.whenDone,
  );
}
