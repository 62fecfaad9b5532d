import { describe, expect, test } from "vitest";
import { connectMcp, connectMcpStdio, eventually, REVISIONS, rpc } from "../support/mcp.js";
import { FULL_UPSTREAMS } from "../support/mcp-full.js";
import { placeOf } from "../support/mcp-upstream.js";
import { startServer } from "../support/server.js";
import { runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";

const [OLD, NEW] = REVISIONS;
const ASK = "FULL_TEST_ELICITATION";
const accept = ({ message }) => ({ action: "accept", content: { username: message } });
const saidIn = ({ content }) => JSON.parse(content[0].text).content.username;
const urisOf = async (client) => (await client.listResources()).resources.map(({ uri }) => uri);
const textAt = async (client, uri) => (await client.readResource({ uri })).contents[0].text;

async function add(server, way, options = {}, more = {}) {
  const name = options.name ?? "full";
  const upstream = await FULL_UPSTREAMS[way](options);
  const place = await placeOf(server, upstream);
  return server.result("DIR_IMPORT_MCP", { name, server: upstream, ...place, ...more });
}

async function relaying(way = OLD, limits = {}) {
  const server = await startServer({ limits });
  await add(server, way);
  return server;
}

/** Subscribes as the revision does, and gives the notices as they come. */
async function subscribe(client, revision, uri) {
  const heard = [];
  client.setNotificationHandler("notifications/resources/updated", ({ params }) => heard.push(params.uri));
  client.setNotificationHandler("notifications/resources/list_changed", () => heard.push("list"));
  if (revision === OLD) await client.subscribeResource({ uri });
  else await client.listen({ resourceSubscriptions: [uri], resourcesListChanged: true });
  return heard;
}

describe.each([
  ...REVISIONS.flatMap((revision) => REVISIONS.map((way) => [revision, "HTTP", way])),
  [OLD, "stdio", NEW],
  [NEW, "stdio", "process"],
])("a client of %s over %s, and a server of %s", (revision, transport, way) => {
  test("everything passes through", async () => {
    const server = await relaying(way);
    const connect = transport === "HTTP" ? connectMcp : connectMcpStdio;
    const client = await connect(server, { revision, onQuestion: accept });
    expect(client.getInstructions()).toContain("Ask full nicely.");
    expect(await urisOf(client)).toContain("test://static-text");
    expect((await client.listResourceTemplates()).resourceTemplates[0].uriTemplate).toBe(
      "test://template/{id}/data",
    );
    expect(await textAt(client, "test://template/7/data")).toBe("Data 7.");
    const { contents, _meta } = await client.readResource({ uri: "test://static-binary" });
    expect(contents).toEqual([{ uri: "test://static-binary", mimeType: "image/png", blob: "iVAA/w==" }]);
    expect(await server.get(`/api/receipts/${_meta.receipt}`)).toMatchObject({ key: "FULL_MCP_RESOURCES" });
    await expect(textAt(client, "test://none")).rejects.toMatchObject({ code: -32602 });

    const name = "test_prompt_with_arguments";
    expect((await client.listPrompts()).prompts).toContainEqual({ name, description: "A prompt." });
    const { messages } = await client.getPrompt({ name, arguments: { arg1: "1", arg2: "a | b" } });
    expect(messages).toEqual([{ role: "user", content: { type: "text", text: "1 and a | b" } }]);
    for (const ref of [
      { type: "ref/prompt", name },
      { type: "ref/resource", uri: "test://template/{id}/data" },
    ]) {
      const asked = { ref, argument: { name: "id", value: "4" }, context: { arguments: { other: "5" } } };
      expect((await client.complete(asked)).completion.values).toEqual([ref.name ?? ref.uri, "4", "5"]);
    }

    const dispatched = { name: "DISPATCH", arguments: { key: ASK, args: { message: "Two?" } } };
    expect(saidIn(await client.callTool({ name: ASK, arguments: { message: "One?" } }))).toBe("One?");
    expect(saidIn(await client.callTool(dispatched))).toBe("Two?");
    expect(await textAt(client, "test://asks")).toContain("Who?");
    expect(await server.result("D1_QUERY", `select state from receipts where key = '${ASK}'`)).toEqual([
      { state: "ok" },
      { state: "ok" },
    ]);

    const uri = "test://watched-resource";
    const heard = await subscribe(client, revision, uri);
    await server.result("FULL_TOUCH", { uri });
    await eventually(() => heard).toEqual([uri]);
    await server.result("FULL_TOUCH", {});
    await eventually(() => heard).toEqual([uri, "list"]);
  });
});

test("a token gets only what its scope reaches, and listing spends none of its uses", async () => {
  const server = await relaying();
  const narrow = await connectMcp(server, await mint(server, "row:FULL_LINK"));
  expect([narrow.getServerCapabilities().resources, narrow.getInstructions()]).toEqual([
    undefined,
    undefined,
  ]);
  expect((await narrow.listPrompts()).prompts).toEqual([]);
  for (const uri of ["test://static-text", "full+test://static-text"])
    await expect(narrow.request({ method: "resources/read", params: { uri } })).rejects.toThrow(
      /that you may read/,
    );
  await expect(narrow.getPrompt({ name: "test_simple_prompt" })).rejects.toThrow(/that you may get/);

  const once = await connectMcp(server, await mint(server, "provider:full", { uses: 1 }));
  expect(await urisOf(once)).toHaveLength(5);
  expect(await textAt(once, "test://static-text")).toBe("Text of full.");
  await expect(textAt(once, "test://watched-resource")).rejects.toThrow(/uses/);

  const held = await connectMcp(server, await mint(server, "provider:full", { approve: ["provider:full"] }));
  expect(await urisOf(held)).toEqual([]);
  await expect(textAt(held, "test://static-text")).rejects.toThrow(/approval/);
  await expect(held.subscribeResource({ uri: "test://static-text" })).rejects.toThrow(/approval/);
});

test("with several servers, names say whose they are, and a dead server hides no other", async () => {
  const server = await relaying();
  await add(server, NEW, { name: "other" });
  const dead = {
    type: "mcp",
    target: "mcp:resources",
    server: { command: process.execPath, args: ["-e", ""] },
  };
  await server.putRow({ ...dead, key: "DEAD", effect: "read", content: "# WHAT: Fail." });
  const client = await connectMcp(server);
  expect(await urisOf(client)).toEqual(
    expect.arrayContaining(["full+test://static-text", "other+test://static-text"]),
  );
  const [link] = (await client.callTool({ name: "OTHER_LINK" })).content;
  expect((await client.readResource(link)).contents).toMatchObject([
    { uri: link.uri, text: "Text of other." },
  ]);
  expect(await textAt(client, "other://leak")).toBe("key ");
  await expect(textAt(client, "test://static-text")).rejects.toThrow(/full\+test.*other\+test/);
  expect((await client.getPrompt({ name: "other_test_simple_prompt" })).messages).toHaveLength(1);
});

test("secrets are redacted in resources and in questions", async () => {
  const server = await startServer();
  await server.setSecret("FULL_KEY", "a-very-secret-value");
  const entry = { ...FULL_UPSTREAMS.process(), env: { API_KEY: "$FULL_KEY" } };
  await server.result("DIR_IMPORT_MCP", { name: "full", server: entry, ...(await placeOf(server)) });
  const client = await connectMcp(server, { onQuestion: accept });
  expect(await textAt(client, "full://leak")).toBe("key [secret:FULL_KEY]");
  const [{ blob }] = (await client.readResource({ uri: "full://leak.bin" })).contents;
  expect(Buffer.from(blob, "base64").toString()).toBe("key [secret:FULL_KEY]");
  const asked = [];
  const asking = await connectMcp(server, {
    onQuestion: ({ message }) => asked.push(message) && { action: "decline" },
  });
  await asking.callTool({ name: ASK });
  expect(asked).toEqual(["Say. [secret:FULL_KEY]"]);
});

test.each(Object.keys(FULL_UPSTREAMS))(
  "%s: each caller is asked its own question, and no other",
  async (way) => {
    const server = await relaying(way);
    const asked = { a: [], b: [] };
    const first = {};
    first.promise = new Promise((resolve) => Object.assign(first, { resolve }));
    const connect = async (name) =>
      connectMcp(server, {
        ...(await mint(server, "provider:full")),
        onQuestion: (question) =>
          asked[name].push(question.message) && first.promise.then(() => accept(question)),
      });
    const [a, b] = [await connect("a"), await connect("b")];
    const calls = [a.callTool({ name: ASK, arguments: { message: "a" } })];
    await eventually(() => asked.a).toEqual(["a"]);
    calls.push(b.callTool({ name: ASK, arguments: { message: "b" } }));
    // A process does not say which call it asks for, so there the second question waits for the first call to end.
    const running = () => server.result("D1_QUERY", "select id from receipts where state = 'running'");
    if (way === "process") await eventually(running).toHaveLength(2);
    else await eventually(() => asked.b).toEqual(["b"]);
    first.resolve();
    expect((await Promise.all(calls)).map(saidIn)).toEqual(["a", "b"]);
    expect(asked).toEqual({ a: ["a"], b: ["b"] });
    expect(await server.dispatch({ key: ASK })).toMatchObject({ ok: false, error: "upstream_error" });
  },
);

test("a question is refused when a cancelled call of another caller's may have asked it", async () => {
  const server = await relaying("process");
  const cancelling = new AbortController();
  const first = await connectMcp(server, { onQuestion: () => new Promise(() => cancelling.abort()) });
  await expect(first.callTool({ name: ASK }, { signal: cancelling.signal })).rejects.toThrow();
  const states = () => server.result("D1_QUERY", `select state from receipts where key = '${ASK}'`);
  await eventually(states).not.toEqual([{ state: "running" }]);
  const asked = [];
  const token = await mint(server, "provider:full");
  const second = await connectMcp(server, { ...token, onQuestion: (question) => asked.push(question) });
  expect(JSON.stringify(await second.callTool({ name: ASK }))).toContain("which caller");
  expect(asked).toEqual([]);
});

test("a paused call resumes once, and only for its caller with its arguments", async () => {
  const server = await relaying();
  const [agent, other] = [await mint(server, "act"), await mint(server, "act")];
  async function post({ headers }, params) {
    const message = rpc(1, "tools/call", { name: ASK, arguments: {}, ...params }, NEW);
    message.params._meta["io.modelcontextprotocol/clientCapabilities"] = { elicitation: {} };
    const response = await fetch(`${server.url}/api/mcp`, {
      method: "POST",
      body: JSON.stringify(message),
      headers: {
        ...headers,
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
        "mcp-protocol-version": NEW,
        "mcp-method": "tools/call",
        "mcp-name": ASK,
      },
    });
    return JSON.parse(/\{.*\}/.exec(await response.text())[0]);
  }
  const { requestState, inputRequests } = (await post(agent)).result;
  const answer = {
    requestState,
    inputResponses: { [Object.keys(inputRequests)[0]]: accept({ message: "me" }) },
  };
  expect((await post(other, answer)).error.code).toBe(-32602);
  expect((await post(agent, { ...answer, arguments: { message: "else" } })).error.code).toBe(-32602);
  expect(saidIn((await post(agent, answer)).result)).toBe("me");
  expect((await post(agent, answer)).error.code).toBe(-32602);
});

test("the time that a person takes to answer is not the row's", async () => {
  const server = await startServer();
  await add(server, OLD, {}, { timeout_ms: 1000 });
  const slowly = (question) => new Promise((resolve) => setTimeout(resolve, 1500, accept(question)));
  const client = await connectMcp(server, { onQuestion: slowly });
  expect(saidIn(await client.callTool({ name: ASK }))).toBe("Say.");
});

test("a server with no tools is imported, and include_tools must name what else it keeps", async () => {
  const server = await startServer();
  expect(await add(server, OLD, { hasTools: false })).toMatchObject({
    tools: 0,
    added: ["FULL_MCP_RESOURCES", "FULL_MCP_PROMPTS", "FULL_MCP_INSTRUCTIONS"],
  });
  expect((await (await connectMcp(server, await mint(server, "provider:full"))).listTools()).tools).toEqual(
    [],
  );
  expect(await server.result("FULL_MCP_INSTRUCTIONS", {})).toBe("Ask full nicely.");
  expect(await add(server, OLD, { name: "few" }, { include_tools: ["touch", "mcp:prompts"] })).toMatchObject({
    added: ["FEW_TOUCH", "FEW_MCP_PROMPTS"],
    asks_user: ["FEW_TOUCH"],
  });
});

test("a server that was imported with only its tools gains the rest at the next start", async () => {
  const first = await startServer();
  await add(first, OLD, {}, { exclude_tools: ["mcp:resources"] });
  await first.close();
  for (const field of ['"exclude_tools":["mcp:resources"],', ',"has_offers":true'])
    await runSql(first.storage, `update upstreams set state = replace(state, '${field}', '')`);
  const client = await connectMcp(await startServer(first.storage));
  await eventually(() => urisOf(client)).toContain("test://static-text");
});

test.each(REVISIONS)(
  "%s: articles and objects are resources for those who may read them",
  async (revision) => {
    const server = await startServer({ limits: { mcp_subscriptions: 1 } });
    for (const slug of ["runbook", "salaries"])
      await server.result("ARTICLE_PUT", { slug, markdown: `# ${slug}\n` });
    const path = "db:notes/50% done?.md";
    const { current_hash } = await server
      .result("OBJECT_MUTATE", [path, "new", "First."])
      .then(() => server.result("OBJECT_READ", { path }));
    const token = await mint(server, "rows:ARTICLE_LIST,ARTICLE_GET article:runbook");
    const reader = await connectMcp(server, { ...token, revision });
    const uri = "grammar://objects/db:notes/50%25%20done%3F.md";
    expect(await urisOf(reader)).toContain("grammar://articles/runbook");
    expect((await urisOf(reader)).join()).not.toMatch(/salaries|objects/);
    expect(await textAt(reader, "grammar://articles/runbook")).toBe("# runbook\n");
    for (const hidden of ["grammar://articles/salaries", uri])
      await expect(textAt(reader, hidden)).rejects.toMatchObject({ code: -32602 });

    const owner = await connectMcp(server, { revision });
    expect(await urisOf(owner)).toContain(uri);
    expect(await textAt(owner, uri)).toBe("First.");
    const heard = await subscribe(owner, revision, uri);
    if (revision === OLD)
      await expect(owner.subscribeResource({ uri: "grammar://articles/runbook" })).rejects.toThrow(
        /mcp_subscriptions/,
      );
    await server.result("OBJECT_MUTATE", [path, current_hash, "Second."]);
    await eventually(() => heard).toEqual([uri]);
  },
);
