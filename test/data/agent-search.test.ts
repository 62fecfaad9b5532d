import { expect, test } from "vitest";
import { calling, childrenOf, serverWithModel } from "../support/model.js";
import { importRealApis, realData, secretFor } from "../support/openapi-directory.js";
import { startUpstream } from "../support/upstream.js";

test("a model searches thousands of rows, makes a wrong call, repairs it and answers", {
  timeout: 300_000,
}, async ({ skip }) => {
  skip(!realData, "Set GRAMMAR_TEST_DATA to the folder that holds openapi/.");
  skip(
    process.env.GRAMMAR_TEST_DATABASE !== "sqlite",
    "The import is slow, and is tested on both elsewhere.",
  );
  const { server, requests, script } = await serverWithModel({ model: "anthropic/claude-sonnet-4-5" });
  const api = await startUpstream(({ headers }) => ({ ts: "17.25", sent_with: headers.authorization }));
  const imported = await importRealApis(server, api.url);
  expect(imported.flatMap(({ rows }) => rows)).toHaveLength(2014);

  // Each turn works only from what the model has been shown.
  const post = ([search], args) => calling("DISPATCH", { key: search.value.rows[0].key, args });
  script(
    calling("DIR_SEARCH", { q: "send a message to a slack channel" }),
    ({ results }) => post(results, { text: "Shipped" }),
    ({ results }) => post(results, { text: "Shipped", [results[1].value.argument]: "C123" }),
    ({ results }) => `[REPLY]Sent at ${results[2].value.ts}.[/REPLY]`,
  );
  const { result, receipt } = await server.dispatch({ key: "ROUTER", body: "Tell C123 that we shipped." });

  expect(result).toBe("Sent at 17.25.");
  expect(api.requests).toMatchObject([{ url: "/slack/chat.postMessage", body: "channel=C123&text=Shipped" }]);
  const [search, wrong, right, ...others] = await childrenOf(server, receipt);
  expect([search, wrong, right, others]).toMatchObject([
    { key: "DIR_SEARCH", state: "ok" },
    { key: right.key, state: "failed", error: "bad_arguments" },
    { state: "ok", parent: receipt, repairs: wrong.id },
    [],
  ]);
  expect((await server.get(`/api/receipts/${receipt}`)).usage).toMatchObject({ turns: 4, input_tokens: 400 });
  expect(requests[0].json.tools.length).toBeLessThan(20);
  expect(requests.at(-1).body).not.toContain(secretFor("SLACK_TOKEN"));
});
