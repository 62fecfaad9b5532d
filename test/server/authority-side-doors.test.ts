// The matrix's callers, at the doors that do not call a row by its key.
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { callersOf, verdictFor } from "../support/authority/callers.js";
import { mapSome, putDoorRows, sendMcp } from "../support/authority/doors.js";
import { PRIVATE } from "../support/authority/scene.js";
import { clientOf } from "../support/client.js";
import { eventually, REVISIONS, rpc } from "../support/mcp.js";
import { FULL_UPSTREAMS } from "../support/mcp-full.js";
import { block, startServer } from "../support/server.js";
import { runSql } from "../support/sql.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";
import { PASSES } from "../support/work.js";

const WATCHED = "test://watched-resource";
const RESOURCES = "FULL_MCP_RESOURCES";

async function serverWithResources() {
  const server = await startServer({ limits: { auth_failures_per_minute: 1e6 } });
  await server.result("DIR_IMPORT_MCP", { name: "full", server: await FULL_UPSTREAMS[REVISIONS[1]]() });
  return server;
}

async function serverWithCallers() {
  const server = await serverWithResources();
  await server.result("ARTICLE_PUT", { slug: "guide", markdown: "For all to read.\n", public: true });
  await putDoorRows(server, [{ key: "D1_QUERY", sensitive: true }]);
  const { rows } = await server.get("/api/directory?brief=1");
  const callers = (await callersOf(server, rows)).map((caller) => ({
    ...caller,
    ...clientOf(server.url, caller.headers),
  }));
  return { server, callers };
}

/** Sends a request, and keeps its answer's text as it comes. */
async function openStream(url, headers, body) {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const response = await fetch(url, {
    signal: stop.signal,
    headers: { ...headers, accept: "application/json, text/event-stream" },
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  });
  const stream = { text: "" };
  const read = async () => {
    for await (const chunk of response.body) stream.text += Buffer.from(chunk).toString();
  };
  read().catch(() => {});
  return stream;
}

/** Subscribes as the revision does. Gives a function that lists the changes which it has been told of. */
async function subscribe(caller, revision, uris) {
  // Every caller gives the same session, which must not let one hear for another.
  const headers = { "mcp-protocol-version": revision, "mcp-session-id": "shared" };
  let listen = null;
  if (revision === REVISIONS[0])
    for (const uri of uris) await sendMcp(caller, rpc(0, "resources/subscribe", { uri }), headers);
  else {
    listen = rpc(0, "subscriptions/listen", { notifications: { resourceSubscriptions: uris } }, revision);
    Object.assign(headers, { "content-type": "application/json", "mcp-method": listen.method });
  }
  const stream = await openStream(`${caller.url}/api/mcp`, { ...caller.headers, ...headers }, listen);
  return () => [...stream.text.matchAll(/"uri":"([^"]+)"/g)].map(([, uri]) => uri).sort();
}

test("a caller hears of changes only to the resources that it may read", async () => {
  const { server, callers } = await serverWithCallers();
  await server.result("ARTICLE_PUT", { slug: "plan", markdown: "Old.", public: false });
  const { current_hash } = await server.result("OBJECT_MUTATE", ["db:note", "new", "Old."]);
  const readBy = {
    "grammar://articles/plan": await server.result("DIR_GET", "ARTICLE_GET"),
    "grammar://objects/db:note": await server.result("DIR_GET", "OBJECT_READ"),
    [WATCHED]: await server.result("DIR_GET", RESOURCES),
  };
  const uris = Object.keys(readBy);
  const cases = callers.flatMap((caller) => REVISIONS.map((revision) => ({ caller, revision })));
  const heard = await mapSome(cases, ({ caller, revision }) => subscribe(caller, revision, uris));
  await server.result("FULL_TOUCH", { uri: WATCHED });
  await server.result("ARTICLE_IMPORT", { slug: "plan", markdown: "New.", overwrite: true });
  await server.result("OBJECT_MUTATE", ["db:note", current_hash, "New."]);

  const byCase = (urisOf) =>
    Object.fromEntries(
      cases.map(({ caller, revision }, index) => [`${caller.name}, ${revision}`, urisOf(caller, index)]),
    );
  const mayRead = (caller, uri) =>
    ["token", "owner"].includes(caller.kind) && verdictFor(caller, readBy[uri]) === "admitted";
  await eventually(() => byCase((_, index) => heard[index]())).toEqual(
    byCase((caller) => uris.filter((uri) => mayRead(caller, uri))),
  );
});

test("a token that loses an upstream's resources hears no more, by a subscription or a streamed call", async () => {
  const server = await serverWithResources();
  const losses = [
    (id) => server.result("TOKEN_REVOKE", { id }),
    (id) => server.result("TOKEN_UPDATE", { id, scope: "row:ECHO" }),
    (id) => server.result("TOKEN_UPDATE", { id, approve: `row:${RESOURCES}` }),
  ];
  const watch = { key: RESOURCES, args: { action: "watch", uri: WATCHED }, stream: true };
  const [heard, streams] = [[], []];
  for (const lose of [...losses, () => {}]) {
    const token = await mint(server, `row:${RESOURCES} row:ECHO`);
    heard.push(await subscribe(token, REVISIONS[1], [WATCHED]));
    const stream = await openStream(`${server.url}/api/dispatch`, token.headers, watch);
    await eventually(() => stream.text).toContain('"progress":0');
    streams.push(stream);
    await lose(token.id);
  }
  await server.result("FULL_TOUCH", { uri: WATCHED });
  const nextLine = ({ text }) => JSON.parse(text.split("\n")[1] || "{}");
  await eventually(() => streams.map(nextLine).map(({ error, update }) => error ?? update?.progress)).toEqual(
    ["revoked", "scope_mismatch", "scope_mismatch", 1],
  );
  await eventually(() => heard.map((uris) => uris())).toEqual([[], [], [], [WATCHED]]);
});

test("only a machine opens the machine link, and a notice's link gives nobody anything", async () => {
  const { server, callers } = await serverWithCallers();
  const statusAtLink = ({ headers }) =>
    new Promise((resolve) => {
      const socket = new WebSocket(`${server.url}/api/machine-link`, {
        headers: { ...headers, "x-grammar-link": "1" },
      });
      onTestFinished(() => socket.terminate());
      socket.on("error", () => {}).on("open", () => resolve(101));
      socket.on("unexpected-response", (_request, response) => resolve(response.statusCode));
    });
  const statuses = await mapSome(callers, async (caller) => [caller.name, await statusAtLink(caller)]);
  expect.soft(statuses.filter(([, status]) => status !== 401)).toEqual([["a machine's token", 101]]);

  const chat = await startUpstream();
  const content = block({ ARGS: "$1 = text" }, '{"text": "$1"}');
  await server.putRow({ key: "CHAT", type: "http", target: `POST ${chat.url}/`, content, sensitive: true });
  const asker = await mint(server, "row:CHAT", { approve: "row:CHAT" });
  const claims = { "x-forwarded-host": "elsewhere.example" };
  const { receipt } = await asker.dispatch({ key: "CHAT", body: PRIVATE.held }, claims);
  await server.result("TASK_CREATE", { task_id: "mend", objective: PRIVATE.task, acceptance: [PASSES] });
  await runSql(server.storage, "update tasks set state = 'needs_owner' where task_id = 'mend'");
  const [{ block_id }] = (await server.result("BLOCK_GRAPH", { slug: "guide" })).blocks;
  await server.keyless.request("POST", "/api/blocks/comment", { block_id, body: "Wrong." }, claims);
  await server.result("NOTIFY_SET", { row: "CHAT" });
  const texts = () => chat.requests.map(({ body }) => JSON.parse(body).text);
  await eventually(texts).toHaveLength(4);
  // A chat service keeps these, so each is a plain address.
  const paths = ["/console", "/console/inbox", `/console/receipts/${receipt}`, "/console/work/task/mend"];
  expect(
    texts()
      .join()
      .match(/http[^,]+/g)
      .sort(),
  ).toEqual(paths.map((path) => server.url + path));
  expect(texts().join()).not.toMatch(/private|gt_/);

  const faults = await mapSome(callers, async ({ name, kind, reads, get }) => {
    const pages = await mapSome(paths, async (path) => (await get(path)).http);
    const isShut = ["dead", "visitor"].includes(kind);
    const seen = ["held", "task"].filter((what) => pages.some(({ text }) => text.includes(PRIVATE[what])));
    return [
      ...seen.filter((what) => !reads.includes(what)).map((what) => `${name} sees ${what}`),
      ...(name === "the owner's session" && seen.length < 2 ? [`${name} sees too little`] : []),
      ...(isShut && pages.some(({ text }) => text.includes("data-sign-out")) ? [`${name} is signed in`] : []),
      ...(pages.some(({ headers }) => headers.has("set-cookie")) ? [`${name} gets a cookie`] : []),
    ];
  });
  expect(faults.flat()).toEqual([]);
  expect(await server.get(`/api/receipts/${receipt}`)).toMatchObject({ state: "pending" });
});
