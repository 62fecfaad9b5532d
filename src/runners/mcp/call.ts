import type { Execution } from "../../kernel/dispatch/runner.js";
import type { JsonObject } from "../../kernel/json.js";
import type { Limits } from "../../kernel/limits.js";
import type { Row } from "../../kernel/rows/row.js";
import type { McpServer } from "../../kernel/syntax/mcp-server.js";
import { onwardTrace } from "../../kernel/trace.js";
import { resultOfTool, withFilesBlanked, withStrayFieldsAsText } from "./result.js";
import { Upstream } from "./target.js";
import type { Upstreams } from "./upstreams.js";

const known = new WeakMap<Row, Upstream>();

export function toolCall(
  row: Row,
  parsed: McpServer,
  args: JsonObject,
  upstreams: Upstreams,
  limits: Limits,
): Execution {
  const { target: name, provider, server, auth, input_schema: schema, effect } = row.definition;
  const upstream = known.get(row) ?? new Upstream({ provider, server, auth }, parsed);
  known.set(row, upstream);
  const { origin } = upstream;
  return {
    reachesOutside: effect !== "read",
    secretsHost: origin?.hostname,
    longestMs: limits.upstream_call_seconds * 1000,
    shape() {
      const { argv, env, cwd } = origin ? ({} as JsonObject) : upstream.command("");
      return { server: origin ? upstream.address() : { argv, env, cwd }, tool: name, arguments: args };
    },
    fromToolResult: (given) => resultOfTool(name, given, limits.json_depth),
    prepare(secrets) {
      if (origin) secrets.requireAllowedAt(origin);
      return ({ caller, signal, progress, trace }) =>
        upstreams
          .callTool(
            { upstream, caller, secrets, signal },
            {
              name,
              args,
              schema,
              meta: onwardTrace(trace),
              onProgress: ({ progress: reached, total, message }) =>
                progress({ progress: reached, total, message: message && String(secrets.redact(message)) }),
            },
          )
          .then((given) => withFilesBlanked(withStrayFieldsAsText(given), secrets));
    },
  };
}
