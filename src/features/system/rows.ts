import { z } from "zod";
import { capability } from "../../kernel/capability.js";
import type { Executors } from "../../kernel/host/executor.js";
import type { Host } from "../../kernel/host/host.js";
import type { Limits } from "../../kernel/limits.js";
import { turnOf } from "../../kernel/metering/offload.js";
import { requireProcesses, resultOfProcess } from "../../kernel/process-result.js";
import { Secrets } from "../../kernel/vault/secrets.js";
import { exchange, headersForCaller } from "../../runners/http/exchange.js";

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
            (url) => /^https?:\/\//i.test(url) && URL.canParse(url),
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
