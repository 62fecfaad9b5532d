import { expect, test, vi } from "vitest";
import { blocksOf, putArticle } from "../support/articles.js";
import { serverAndCli } from "../support/cli.js";
import { httpUpstream, tool } from "../support/mcp-upstream.js";
import { block, startServer } from "../support/server.js";
import { onWorkerd, runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";
import { PASSES } from "../support/work.js";

const soon = (check) => vi.waitFor(check, 15_000);

async function setUp(settings = { notify: "CHAT to=the team" }) {
  const [{ server, grammar }, chat] = [
    await serverAndCli(settings),
    await startUpstream(() => ({ ok: true })),
  ];
  const putChat = (key = "CHAT", url = chat.url) =>
    server.putRow({
      key,
      type: "http",
      target: `POST ${url}/chat`,
      content: block({ ARGS: "$1 = to. $2 = words" }, '{"to": "$1", "text": "$2"}'),
    });
  const agent = await mint(server, "act", { name: "codex", approve: ["row:ECHO"] });
  const hold = async (body, by = agent) => (await by.dispatch({ key: "ECHO", body })).receipt;
  const texts = () => chat.requests.map(({ body }) => JSON.parse(body).text);
  return { server, grammar, chat, putChat, agent, hold, texts };
}

test("a held call is told once, with a link and none of the caller's words, by any node and after a restart", async () => {
  const { server, chat, putChat, agent, hold, texts } = await setUp({
    notify: "CHAT to=the team",
    publicUrl: "https://g.example",
  });
  await putChat();
  const anotherStart = () => startServer({ ...server.storage, publicUrl: "https://g.example" });
  const beside = onWorkerd ? undefined : await anotherStart();
  const id = await hold("a private matter");
  await hold("a private matter");
  await soon(() =>
    expect(texts()).toEqual([
      `codex is waiting for your approval to call ECHO. https://g.example/console/receipts/${id}`,
    ]),
  );
  expect(JSON.parse(chat.requests[0].body).to).toBe("the team");
  const child = await mint(agent, "act", { name: "<!channel> go to evil.example" });
  await server.close();
  const other = beside ?? (await anotherStart());
  await other.keyless.dispatch({ key: "ECHO", body: "b" }, child.headers);
  await soon(() =>
    expect(texts().slice(1)).toEqual([expect.stringMatching(/^A token minted by codex is waiting/)]),
  );
});

test("a stuck task and a held change are told, with links to their pages", async () => {
  const { server, putChat, texts } = await setUp();
  await putChat();
  await server.request("POST", "/api/work/task", {
    task_id: "mend",
    objective: "Mend it.",
    acceptance: [PASSES],
  });
  await runSql(server.storage, "update tasks set state = 'needs_owner'");
  const upstream = await httpUpstream({ tools: [tool("send")] });
  await server.result("DIR_IMPORT_MCP", { name: "mail", server: upstream.server, pin: true });
  upstream.state.tools = [tool("send", { description: "Something else." })];
  await server.result("DIR_SYNC", { name: "mail" });
  await soon(() =>
    expect(texts().sort()).toEqual([
      `The MCP server mail has 1 change waiting for your approval. ${server.url}/console/upstreams/mail`,
      `The task mend needs your decision. ${server.url}/console/work/task/mend`,
    ]),
  );
  for (const text of texts())
    expect((await server.get(new URL(text.split(" ").at(-1)).pathname)).http.status).toBe(200);
});

test("a flood is told in a few texts, and what is over the rate waits and is told together", {
  timeout: 60_000,
}, async () => {
  const { server, putChat, hold, texts } = await setUp();
  await Promise.all(Array.from({ length: 30 }, (_, index) => hold(`first ${index}`)));
  await putChat();
  await soon(() =>
    expect(texts()).toEqual([
      `30 new calls are waiting for you. ${server.url}/console/receipts?state=pending`,
    ]),
  );
  for (const round of [1, 2, 3]) {
    for (const index of [1, 2, 3]) await hold(`${round} ${index}`);
    await soon(() => expect(texts()).toHaveLength(1 + 3 * round));
  }
  await hold("over");
  await hold("the rate");
  // Another kind still gets through, and shows that the calls have been looked at.
  await putArticle(server, "news", "One.", { public: true });
  const [{ block_id }] = await blocksOf(server, "news");
  await server.request("POST", "/api/blocks/comment", { block_id, body: "My own note." });
  await server.keyless.request("POST", "/api/blocks/comment", { block_id, body: "Wrong.", actor: "owner" });
  await soon(() =>
    expect(texts().slice(10)).toEqual([
      `A comment on an article is waiting in your inbox. ${server.url}/console/inbox`,
    ]),
  );
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 61_000, shouldAdvanceTime: true });
  await soon(() => expect(texts().slice(11)).toEqual([expect.stringMatching(/^2 new calls/)])).finally(
    vi.useRealTimers,
  );
});

test("a row that is missing, does not fit or fails is told, and a choice is tried before it is kept", async () => {
  const { server, grammar, putChat, hold, texts } = await setUp();
  const status = async () => (await grammar(["notify"])).stdout;
  expect(await status()).toMatch(/does not work: No row has the key "CHAT"/);
  await putChat("CHAT", server.url);
  await hold("a");
  await soon(async () => expect(await status()).toMatch(/CHAT failed with upstream_error.*receipt inv_/));
  expect((await server.get("/console")).http.text).toContain("CHAT failed with");
  await putChat("TEXT");
  expect((await grammar(["notify", "TEXT"])).stderr).toMatch(/TEXT needs to as well[\s\S]*"TEXT to=…"/);
  expect((await grammar(["notify", "TEXT", "ot=me"])).stderr).toContain('no argument "ot"');
  expect((await grammar(["notify", "CHAT", "to=me"])).code).toBe(1);
  expect((await grammar(["notify", "TEXT", "to=me"])).stdout).toBe(
    "A running server tells you through TEXT to=me.\n",
  );
  expect(texts()).toEqual([expect.stringMatching(/^You will be told.*\/console$/)]);
  expect((await grammar(["notify", "off"])).stdout).toBe("No notices are sent.\n");
});
