/** @module-tag stress */
import { execFile } from "node:child_process";
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { serve } from "../support/loopback.js";
import { toolRow } from "../support/mcp.js";
import { FULL_UPSTREAMS } from "../support/mcp-full.js";
import { putToolRows } from "../support/mcp-upstream.js";
import { block, startServer } from "../support/server.js";
import { startUpstream } from "../support/upstream.js";

const SUITE = fileURLToPath(
  new URL("../../node_modules/@modelcontextprotocol/conformance/dist/index.js", import.meta.url),
);

// The suite speaks the 2025 revisions, so 2026-07-28 is tested elsewhere with the official client. Its other scenarios
// do not apply: we offer no MCP logging (logging-set-level, tools-call-with-logging), relay no sampling
// (tools-call-sampling), resume no stream (server-sse-polling), and publish a subset of each schema
// (json-schema-2020-12).
const SCENARIOS = [
  "server-initialize",
  "ping",
  "tools-list",
  "tools-call-simple-text",
  "tools-call-image",
  "tools-call-audio",
  "tools-call-embedded-resource",
  "tools-call-mixed-content",
  "tools-call-error",
  "tools-call-with-progress",
  "server-sse-multiple-streams",
  "dns-rebinding-protection",
];

const RELAYED_SCENARIOS = [
  "resources-list",
  "resources-read-text",
  "resources-read-binary",
  "resources-templates-read",
  "resources-subscribe",
  "resources-unsubscribe",
  "prompts-list",
  "prompts-get-simple",
  "prompts-get-with-args",
  "prompts-get-embedded-resource",
  "prompts-get-with-image",
  "completion-complete",
  "tools-call-elicitation",
  "elicitation-sep1034-defaults",
  "elicitation-sep1330-enums",
];

const file = (mime_type) => ({ mime_type, base64: "iVAA/w==" });

/** The status, type and body with which the upstream answers each of the suite's tools. */
const UPSTREAM_ANSWERS = {
  TEST_SIMPLE_TEXT: [200, "text/plain", "Some text."],
  TEST_IMAGE_CONTENT: [200, "image/png", "pixels"],
  TEST_AUDIO_CONTENT: [200, "audio/wav", "samples"],
  TEST_EMBEDDED_RESOURCE: [200, "application/pdf", "pages"],
  TEST_MULTIPLE_CONTENT_TYPES: [
    200,
    "application/json",
    JSON.stringify(["Two files:", file("image/png"), file("application/pdf")]),
  ],
  TEST_ERROR_HANDLING: [500, "text/plain", "Broken."],
};

const withProgress = toolRow("TEST_TOOL_WITH_PROGRESS", async (_args, { progress }) => {
  for (const done of [0, 50, 100]) {
    progress({ progress: done, total: 100 });
    await sleep(50);
  }
  return "Done.";
});

async function startFixture() {
  const server = await startServer({ capabilities: [withProgress] });
  const api = await startUpstream(({ url }, response) => {
    const [status, type, body] = UPSTREAM_ANSWERS[url.slice(1)];
    return response.writeHead(status, { "content-type": type }).end(body);
  });
  for (const key of Object.keys(UPSTREAM_ANSWERS))
    await server.putRow({
      key,
      type: "http",
      target: `GET ${api.url}/${key}`,
      content: block({}),
      tier: "core",
    });
  return server;
}

/** The suite calls tools by the upstream's own names, so those get rows with no prefix. */
async function startRelay() {
  const server = await startServer();
  const upstream = await FULL_UPSTREAMS["2025-11-25"]();
  await server.result("DIR_IMPORT_MCP", { name: "full", server: upstream });
  await putToolRows(server, "TEST", upstream, ["elicitation"], { target: "test_elicitation" });
  for (const tool of ["elicitation_sep1034_defaults", "elicitation_sep1330_enums"])
    await putToolRows(server, "TEST", upstream, [tool], { target: `test_${tool}` });
  return server;
}

/** The suite sends no credential, so a proxy adds one and changes nothing else. */
function asOwner(server) {
  return serve((incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization: `Bearer ${server.ownerKey}` };
    const onward = request(server.url + incoming.url, { method: incoming.method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
}

test.each([...SCENARIOS, ...RELAYED_SCENARIOS])("the conformance scenario %s passes", async (scenario) => {
  const { url } = await asOwner(await (SCENARIOS.includes(scenario) ? startFixture() : startRelay()));
  const flags = ["server", "--url", `${url}/api/mcp`, "--scenario", scenario];
  const { stdout } = await promisify(execFile)(process.execPath, [SUITE, ...flags]).catch((error) => error);
  expect(stdout).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
});
