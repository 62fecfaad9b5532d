import { z } from "zod";
import { capability } from "../../kernel/capability.js";
import type { Executors } from "../../kernel/host/executor.js";
import type { Host } from "../../kernel/host/host.js";
import type { Limits } from "../../kernel/limits.js";
import { turnOf } from "../../kernel/metering/offload.js";
import { requireProcesses, resultOfProcess } from "../../kernel/process-result.js";
import { Secrets } from "../../kernel/vault/secrets.js";
import { exchange, headersForCaller } from "../../runners/http/exchange.js";
import { isUrl } from "../../util/url.js";

export function systemCapabilities(host: Host, executors: Executors, limits: Limits) {
  return [
    capability({
      key: "ECHO",
      what: "Return the text that it is given, unchanged.",
      whenToUse: "you want to check that calls reach the server.",
      args: { text: z.string().describe("any text") },
      example: "hello",
      tests: ["the same text.", "expect type(@) == 'string'"],
      effect: "read",
      ontology: "diagnostics",
      tier: "core",
      run: ({ text }) => text,
    }),
    /**
     * @reference row D1_QUERY
     * It takes one `SELECT`, `WITH` or `VALUES` in the database's own dialect, and gives an array of objects. Four
     * queries run at once, for 10 seconds each. Booleans are `1` or `0`, blobs `{mime_type, base64}`, infinities text,
     * and a repeated column `key_2`. PostgreSQL's JSON is parsed, and its other special types are text. On SQLite a
     * query may use 256 MB plus eight times `upstream_bytes`.
     *
     * **On Cloudflare** a query cannot be stopped, so one whose worst case is over about a second is refused as
     * `too_large`, with the rule `too_complex`. End a recursion with `LIMIT`, group or limit before joining large
     * tables, and avoid `json_tree` and `pragma_` tables. Text over 128 KB sorts last, and functions on its column
     * need `WHERE typeof(COLUMN) = 'text'`, which omits it. A result has at most 100,000 rows. Sizing a table may read
     * it again, which is billed.
     *
     * **On PostgreSQL** a query runs in a read-only transaction, as `pg_read_all_data` if the server's role can become
     * that, and so reads every table, `pg_authid` included. Otherwise it keeps the server's rights, and can end its
     * sessions; where temporary functions cannot be made, it can take them back. To close these risks, pass a
     * restricted role's URL as `--query-database-url`:
     *
     * ```sql
     * CREATE ROLE grammar_query LOGIN PASSWORD 'choose-one';
     * GRANT SELECT ON directory, tasks, audit TO grammar_query;
     * ```
     *
     * A query can still hold advisory locks, which delay the server's writes, and use memory and temporary disk. Grant
     * `pg_advisory_*` to the server's role in place of `PUBLIC`, and set `temp_file_limit`.
     */
    capability({
      key: "D1_QUERY",
      what: "Run one read-only SQL SELECT on the server's own database.",
      whenToUse: "you need to count or join rows of the directory or audit tables.",
      args: { sql: z.string().min(1).describe("the whole SELECT") },
      example: "SELECT key, tier FROM directory WHERE key = 'ECHO'",
      tests: ["the rows, as a JSON array.", "expect type(@) == 'array'"],
      effect: "read",
      ontology: "database",
      tier: "core",
      sensitive: true,
      timeoutMs: 10_000,
      run: ({ sql }, context) => host.runQuery(sql, context.signal, turnOf(context)),
    }),
    capability({
      key: "HTTP_FETCH",
      what: "Fetch a public web address with GET.",
      whenToUse: "you need to read a web page, or download JSON or a file, from a URL.",
      args: {
        url: z
          .string()
          .trim()
          .refine(
            (url) => /^https?:\/\//i.test(url) && isUrl(url),
            "write a whole address, starting http:// or https://",
          )
          .describe("the address"),
      },
      example: "https://example.com/",
      tests: ["the body, as JSON, text or base64."],
      effect: "read",
      ontology: "web",
      tier: "core",
      run: ({ url }, { signal, caller, addressIsAuthors, noteHeaders, ended }) =>
        exchange(
          host.sendRequest,
          {
            method: "GET",
            url: new URL(url),
            headers: {},
            signal,
            callerChosen: !(addressIsAuthors && caller.kind === "owner"),
            repeatable: true,
            callEnded: ended,
          },
          Secrets.NONE,
          limits,
          (received) => noteHeaders(headersForCaller(received, "GET")),
        ),
    }),
    /**
     * @reference row LOCAL_EXEC
     * It needs `--allow-exec`, and runs `/bin/sh` in the sandbox for up to 120 seconds, with no input or terminal. It
     * inherits only `PATH`, `HOME`, `USER`, `LOGNAME`, `LANG`, `LC_ALL`, `LC_CTYPE`, `TZ` and `TMPDIR`.
     *
     * At a limit, or when the server stops or dies, its process tree is ended: `SIGTERM`, then `SIGKILL` after half a
     * second. Background jobs end with the command. Without the sandbox they keep running, so redirect their output,
     * and a process escapes by leaving its parent and group and, on Linux, clearing `PROCESS_TREE_ID`. macOS and
     * Windows (`cmd.exe`, `taskkill`) are untried.
     */
    capability({
      key: "LOCAL_EXEC",
      what: "Run a shell command in the workspace of the server, or of the machine that this row names.",
      whenToUse: "no row does the job and a shell command would. That computer needs --allow-exec.",
      args: { command: z.string().min(1).describe("the command line; add 2>&1 to see its warnings") },
      example: "echo hello",
      tests: ["what the command printed."],
      effect: "destructive",
      ontology: "shell",
      sensitive: true,
      reachesOutside: true,
      timeoutMs: 120_000,
      run: async ({ command }, { signal, env, machine, cwd, isTest, machineTimeoutMs }) =>
        resultOfProcess(
          await requireProcesses(await executors.on(machine))({
            command: { shell: command },
            env,
            cwd,
            isTest,
            machineTimeoutMs,
            signal,
          }),
          limits,
        ),
    }),
  ];
}

export const metricsCapability = (read: () => Promise<string>) =>
  capability({
    key: "AUDIT_METRICS",
    what: "Give this node's metrics in Prometheus's text format.",
    whenToUse: "a monitoring system scrapes the server. GET /metrics gives the bare text, with no receipt.",
    args: {},
    example: "",
    tests: ["the metrics, as text.", "expect contains(@, 'grammar_calls_in_flight')"],
    effect: "read",
    ontology: "audit",
    tier: "deep",
    sensitive: true,
    run: read,
  });
