import type { Answer } from "../../kernel/answer.js";
import type { CallOptions } from "../../kernel/context.js";
import { stringifyJson } from "../../kernel/json.js";
import { STREAM_HEADERS } from "./io.js";

/** JSON Lines: each update as it happens, then the answer. A reader who leaves cancels the call. */
export function respondInLines(
  run: (watch: Pick<CallOptions, "cancelSignal" | "onProgress">) => Promise<Answer>,
): Response {
  const ended = new AbortController();
  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      let isAnswered = false;
      const write = (line: object): void => {
        if (!isAnswered && !ended.signal.aborted) controller.enqueue(Buffer.from(`${stringifyJson(line)}\n`));
      };
      void run({ cancelSignal: ended.signal, onProgress: (update) => write({ update }) }).then((answer) => {
        write(answer);
        isAnswered = true;
        if (!ended.signal.aborted) controller.close();
      });
    },
    cancel: () => ended.abort(),
  });
  return new Response(body, { headers: { "content-type": "application/x-ndjson", ...STREAM_HEADERS } });
}
