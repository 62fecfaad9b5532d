import { countTokens } from "gpt-tokenizer";
import { expect, test } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { connectMcp } from "../support/mcp.js";
import { importRealApis, realData, secretFor } from "../support/openapi-directory.js";
import { startServer } from "../support/server.js";
import { paste, SHELLS } from "../support/spellings.js";
import { storedText } from "../support/stored-text.js";
import { startUpstream } from "../support/upstream.js";

test("an agent finds one row among thousands and calls it, four ways, without seeing its key", {
  timeout: 300_000,
}, async ({ skip, annotate }) => {
  skip(!realData, "Set GRAMMAR_TEST_DATA to the folder that holds openapi/.");
  const server = await startServer();
  const mock = await startUpstream(({ headers }) => ({ ok: true, sent_with: headers.authorization }));
  await importRealApis(server, mock.url);

  const client = await connectMcp(server);
  const tokens = countTokens(JSON.stringify(await client.listTools()));
  await annotate(`The tool list is ${tokens} tokens.`);
  expect(tokens).toBeLessThan(4000);
  const search = await client.callTool({
    name: "DIR_SEARCH",
    arguments: { q: "send a message to a slack channel" },
  });
  const [{ key, ex }] = JSON.parse(search.content[0].text).rows;
  const called = await client.callTool({
    name: "DISPATCH",
    arguments: { key, args: { channel: "C123", text: "Shipped | 🚀" } },
  });
  const [{ method, url, headers, body }] = mock.requests;
  expect([method, url, headers.authorization]).toEqual([
    "POST",
    "/slack/chat.postMessage",
    `Bearer ${secretFor("SLACK_TOKEN")}`,
  ]);
  expect(Object.fromEntries(new URLSearchParams(body))).toEqual({ channel: "C123", text: "Shipped | 🚀" });

  // The row's own example, so that the curl command is the one that the row carries.
  const { invocation_curl } = await server.get(`/api/directory/${key}`);
  const byTag = (await server.dispatch({ emit: ex })).runs[0];
  const { args } = await server.get(`/api/receipts/${byTag.receipt}`);
  const byMcp = await client.callTool({ name: key, arguments: args });
  const answers = [byTag, await server.dispatch({ key, args })];
  for (const { content, _meta } of [called, byMcp])
    answers.push({ result: JSON.parse(content[0].text), receipt: _meta.receipt });
  for (const shell of SHELLS) answers.push(await paste(shell, invocation_curl, server));

  expect(new Set(mock.requests.slice(1).map((request) => request.url + request.body)).size).toBe(1);
  expect(answers.map(({ result }) => result)).toEqual(
    answers.map(() => ({ ok: true, sent_with: "Bearer [secret:SLACK_TOKEN]" })),
  );
  const finished = (await verifiedChain(server)).filter(
    ({ subject, state }) => subject === key && state === "ok",
  );
  expect(finished.map(({ receipt }) => receipt).sort()).toEqual(answers.map(({ receipt }) => receipt).sort());
  expect((await storedText(server.storage)).includes(secretFor("SLACK_TOKEN"))).toBe(false);
});
