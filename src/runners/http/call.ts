import { OWNER_ACTOR } from "../../kernel/caller.js";
import type { PreparedCall } from "../../kernel/dispatch/runner.js";
import { GrammarError } from "../../kernel/errors.js";
import type { Host, SendRequest } from "../../kernel/host/host.js";
import type { Json, JsonObject } from "../../kernel/json.js";
import type { Limits } from "../../kernel/limits.js";
import { previewOfBytes } from "../../kernel/media.js";
import type { Row } from "../../kernel/rows/row.js";
import type { HttpTemplate } from "../../kernel/syntax/http-template.js";
import type { RequestKeywords } from "../../kernel/syntax/placement.js";
import { onwardTrace } from "../../kernel/trace.js";
import { exchange, headersForCaller } from "./exchange.js";
import type { RequestParts } from "./request.js";
import { addressOf, buildRequest } from "./request.js";

export function httpCall(
  row: Row,
  template: HttpTemplate,
  args: JsonObject,
  host: Host,
  limits: Limits,
): PreparedCall {
  const onlyReads = row.definition.effect === "read";
  const destination = new URL(template.origin);
  return {
    reachesOutside: !onlyReads,
    secretsHost: destination.host,
    shape() {
      const request = buildRequest(row, template, args);
      const { method, headers, body } = request;
      const shown = body === undefined ? null : previewOfBytes(Buffer.from(body), headers["content-type"]);
      return { method, url: addressOf(request), headers, body: shown };
    },
    withSecrets(secrets) {
      secrets.requireAllowedAt(destination);
      const first = buildRequest(row, template, args, secrets);
      // Only the owner may point a row at a private address.
      const callerChosen = row.author !== OWNER_ACTOR;
      const repeatable = onlyReads && ["GET", "HEAD"].includes(first.method);
      return async (context) => {
        const { signal, trace } = context;
        let requests = 0;
        let received: Record<string, string> = {};
        const counted: SendRequest = (request) => {
          requests++;
          return host.sendRequest(request);
        };
        const send = (request: RequestParts): Promise<Json> => {
          const { method, body } = request;
          // A row that sets its own trace context keeps it.
          const headers =
            trace && !request.headers.traceparent
              ? { ...onwardTrace(trace), ...request.headers }
              : request.headers;
          const url = new URL(addressOf(request));
          const outbound = {
            method,
            url,
            headers,
            body,
            signal,
            repeatable,
            callerChosen,
            callEnded: context.ended,
          };
          return exchange(counted, outbound, secrets, limits, (answered) => {
            received = answered;
          });
        };
        try {
          return await send(first);
        } catch (error) {
          const wasRefused = error instanceof GrammarError && error.details.status === 401;
          // A request that was answered with a redirect may have taken effect.
          if (!wasRefused || (requests > 1 && !repeatable) || !(await secrets.renew())) throw error;
          return await send(buildRequest(row, template, args, secrets));
        } finally {
          const { "x-response-headers": declared } = row.definition.input_schema as RequestKeywords;
          context.noteHeaders(headersForCaller(received, first.method, declared));
        }
      };
    },
  };
}
