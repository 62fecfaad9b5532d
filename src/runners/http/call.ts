import { OWNER_ACTOR } from "../../capability/caller.js";
import type { Host } from "../../core/host.js";
import type { JsonObject } from "../../core/json.js";
import type { Limits } from "../../core/limits.js";
import { resultOfBytes } from "../../core/media.js";
import type { Row } from "../../directory/row.js";
import type { Execution } from "../../dispatch/runner.js";
import type { HttpTemplate } from "../../syntax/http-template.js";
import { addressOf, buildRequest } from "./build.js";
import { exchange } from "./exchange.js";

export function httpCall(
  row: Row,
  template: HttpTemplate,
  args: JsonObject,
  host: Host,
  limits: Limits,
): Execution {
  const onlyReads = row.definition.effect === "read";
  const destination = new URL(template.origin);
  return {
    reachesOutside: !onlyReads,
    secretsHost: destination.hostname,
    shape() {
      const request = buildRequest(row, template, args);
      const { method, headers, body } = request;
      const shown =
        body === undefined
          ? null
          : resultOfBytes(Buffer.from(body), headers["content-type"], Number.POSITIVE_INFINITY);
      return { method, url: addressOf(request), headers, body: shown };
    },
    prepare(secrets) {
      secrets.requireAllowedAt(destination);
      const request = buildRequest(row, template, args, secrets);
      const { method, headers, body } = request;
      const url = new URL(addressOf(request));
      // Only the owner may point a row at a private address.
      const callerChosen = row.author !== OWNER_ACTOR;
      const repeatable = onlyReads && ["GET", "HEAD"].includes(method);
      return ({ signal }) =>
        exchange(
          host.sendRequest,
          { method, url, headers, body, signal, repeatable, callerChosen },
          secrets,
          limits.json_depth,
        );
    },
  };
}
