import { type JsonObject, stringifyJson } from "../../../kernel/json.js";
import { shellQuoted } from "../../../kernel/syntax/curl.js";

export type SampleCall = { does: string; command: string };
export type Echo = { hash: string; tier: string };

/** It runs in a fresh terminal on the server's machine, and anywhere that the key is exported. */
const KEY_HEADER = `-H "x-terminal-key: \${TERMINAL_KEY:-$(grammar key)}"`;

/** A call for each shape, in their order. Each can be run any number of times, and none alters a row's definition. */
export function sampleCalls(baseUrl: string, readsNeedKey: boolean, echo?: Echo): SampleCall[] {
  const curl = (first: string, path: string, ...lines: string[]): string =>
    [`${first} ${shellQuoted(baseUrl + path)}`, ...lines].join(" \\\n  ");
  const read = (path: string): string => curl("curl -sS", path, ...(readsNeedKey ? [KEY_HEADER] : []));
  const send = (method: string, path: string, body: JsonObject): string =>
    curl(`curl -sS -X ${method}`, path, KEY_HEADER, `-d ${shellQuoted(stringifyJson(body))}`);
  return [
    { does: "List the core rows", command: read("/api/directory?tier=core&brief=1") },
    { does: "Read ECHO’s block", command: read("/api/directory/ECHO") },
    { does: "Call ECHO", command: send("POST", "/api/dispatch", { key: "ECHO", body: "hello" }) },
    { does: "Search by what you need", command: read("/api/directory/search?q=fetch+a+web+page") },
    {
      does: echo ? "Write ECHO’s tier back, with its hash" : "Send a wrong hash, and see STALE",
      command: send("PATCH", "/api/directory/ECHO", {
        tier: echo?.tier ?? "core",
        expected_hash: echo?.hash ?? "0".repeat(64),
      }),
    },
    { does: "Run ECHO’s test", command: send("POST", "/api/dispatch", { key: "DIR_TEST", body: "ECHO" }) },
  ];
}
