import { expect, test, vi } from "vitest";
import { connectMcp } from "../support/mcp.js";
import { httpUpstream, tool } from "../support/mcp-upstream.js";
import { calling, serverWithModel } from "../support/model.js";
import { block, secondNode, startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";
import { leaseAs, PASSES } from "../support/work.js";

async function setUp() {
  const [server, upstream] = [await startServer(), await startUpstream(() => ({ done: true }))];
  const row = { type: "http", provider: "files", content: block({}) };
  await server.putRow({ ...row, key: "FILES_READ", target: `GET ${upstream.url}/read` });
  await server.putRow({ ...row, key: "FILES_WRITE", target: `POST ${upstream.url}/write` });
  const flow = (key, steps) => server.putRow({ key, type: "flow", content: block({}, steps) });
  await flow("INNER", "FILES_READ: > FILES_WRITE:");
  await flow("OUTER", "INNER:");
  await flow("PICKED", "DISPATCH: FILES_WRITE");
  const edit = (id, changes, by = server) => by.request("PATCH", `/api/tokens/${id}`, changes);
  return { server, upstream, edit };
}

/** The error of each way to FILES_WRITE. */
async function everyPath(agent) {
  const child = await mint(agent, "act");
  const answers = [
    await agent.dispatch({ key: "files_write" }),
    await agent.dispatch({ key: "DISPATCH", args: { key: "FILES_WRITE" } }),
    (await agent.dispatch({ emit: "[FILES_WRITE][/FILES_WRITE]" })).runs[0],
    await agent.dispatch({ key: "INNER" }),
    await agent.dispatch({ key: "OUTER" }),
    await agent.dispatch({ key: "PICKED" }),
    await child.dispatch({ key: "FILES_WRITE" }),
    await child.dispatch({ key: "OUTER" }),
  ];
  return new Set(answers.map(({ error }) => error));
}

test.for(["except:row:FILES_WRITE", "except:pfx:FILES_W", "EXCEPT:provider:Files"])(
  "%s denies the row on every path, and no flow lends it or starts",
  async (term) => {
    const { server, upstream } = await setUp();
    const agent = await mint(server, [term, "act", "row:FILES_WRITE"]);
    expect(await everyPath(agent)).toEqual(new Set(["scope_mismatch"]));
    expect(upstream.requests).toEqual([]);
    expect((await agent.dispatch({ key: "DIR_SEARCH", body: "files write" })).http.text).not.toContain(
      '"key":"FILES_WRITE"',
    );
    expect((await agent.dispatch({ key: "ECHO", body: "hi" })).ok).toBe(true);
  },
);

test("a row in approve waits on every path, and other rows do not", async () => {
  const { server, upstream } = await setUp();
  const agent = await mint(server, "act row:RECEIPT_APPROVE", { approve: ["row:FILES_WRITE"] });
  expect(agent.minted.approve).toEqual(["row:FILES_WRITE"]);
  expect(await everyPath(agent)).toEqual(new Set(["approval_required"]));
  const { receipts } = await server.get("/api/receipts?outcome=pending");
  for (const { id } of receipts)
    expect((await agent.request("POST", `/api/receipts/${id}/approve`)).error).toBe("scope_mismatch");
  expect(upstream.requests).toEqual([]);
  expect((await agent.dispatch({ key: "FILES_READ" })).ok).toBe(true);
  const { id } = receipts.find(({ key }) => key === "OUTER");
  expect((await server.request("POST", `/api/receipts/${id}/approve`)).state).toBe("ok");
});

test("approve holds reads too, takes exceptions, and both kinds of term reach a free row only by its key", async () => {
  const { server } = await setUp();
  const errors = async (scope, approve, ...keys) => {
    const agent = await mint(server, scope, { approve });
    const args = { TOKEN_MINT: { scope: "read" } };
    return Promise.all(keys.map(async (key) => (await agent.dispatch({ key, args: args[key] })).error));
  };
  const held = "approval_required";
  expect(await errors("act", "act except:row:FILES_WRITE", "FILES_READ", "FILES_WRITE", "DIR_LIST")).toEqual([
    held,
    undefined,
    undefined,
  ]);
  expect(await errors("act", ["write", "row:TOKEN_SELF"], "FILES_READ", "FILES_WRITE", "TOKEN_SELF")).toEqual(
    [undefined, held, held],
  );
  expect(
    await errors("act except:read except:row:TOKEN_MINT", [], "FILES_READ", "DIR_LIST", "TOKEN_MINT"),
  ).toEqual(["scope_mismatch", undefined, "scope_mismatch"]);
});

test("a term that would deny or hold nothing is refused or warned of", async () => {
  const { server } = await setUp();
  const tried = (scope, approve) => server.request("POST", "/api/tokens", { scope, approve });
  for (const scope of ["except:read", "act except:", "act except:except:read", "act except:article:a"])
    expect(await tried(scope)).toMatchObject({ error: "bad_arguments", argument: "scope" });
  for (const approve of ["", "writes", ["article:a"], ["except:read"]])
    expect(await tried("act", approve)).toMatchObject({ error: "bad_arguments", argument: "approve" });
  expect((await tried("act except:row:FILE_WRITE", ["provider:file"])).warnings).toHaveLength(2);
});

test("an edit holds at once on another node, for children, replays, repairs and calls that wait", async () => {
  const { server, upstream, edit } = await setUp();
  const other = await secondNode(server);
  const parent = await mint(other, "act");
  const child = await mint(parent, "provider:files");
  const { receipt } = await child.dispatch({ key: "FILES_WRITE" });
  const again = async () => [
    await child.dispatch({ key: "RECEIPT_REPLAY", body: receipt }),
    await server.dispatch({ key: "RECEIPT_REPLAY", body: receipt }),
    await child.dispatch({ key: "FILES_WRITE", repairs: receipt }),
  ];
  await edit(parent.id, { approve: ["row:FILES_WRITE"] });
  const held = await again();
  expect(held.map(({ error }) => error)).toEqual(Array(3).fill("approval_required"));
  await edit(parent.id, { scope: "act except:row:FILES_WRITE" });
  expect((await again()).map(({ error }) => error)).toEqual(Array(3).fill("scope_mismatch"));
  expect((await server.request("POST", `/api/receipts/${held[0].receipt}/approve`)).state).toBe("denied");
  expect(upstream.requests).toHaveLength(1);
  await edit(parent.id, { scope: "act", approve: null });
  expect((await child.dispatch({ key: "FILES_WRITE" })).ok).toBe(true);
});

test("an edit keeps what it leaves out, lifts a limit with null, and never passes the editor's own", async () => {
  const { server, edit } = await setUp();
  const parent = await mint(server, "read", { name: "lead", ttl: 60, uses: 5, rate: 9, approve: "write" });
  const [child, stranger] = [await mint(parent, "row:ECHO"), await mint(server, "act")];
  expect(await edit("lead", { name: "chief", uses: 7 })).toMatchObject({
    id: parent.id,
    name: "chief",
    scope: ["read"],
    uses_left: 7,
    rate: 9,
    approve: "write",
  });
  expect(await edit(child.id, { scope: "act", ttl: null, uses: 99, approve: [] }, parent)).toMatchObject({
    expires_at: parent.minted.expires_at,
    uses_left: 7,
    approve: "write",
  });
  expect((await child.dispatch({ key: "FILES_WRITE" })).error).toBe("scope_mismatch");
  expect((await edit(child.id, { scope: "row:FILES_WRITE" }, parent)).error).toBe("scope_mismatch");
  expect((await edit(parent.id, { scope: "act" }, parent)).error).toBe("scope_mismatch");
  for (const by of [child, stranger])
    expect((await edit(parent.id, { scope: "act" }, by)).error).toBe("not_found");
  expect((await edit(parent.id, {})).error).toBe("bad_arguments");
  expect(await edit(parent.id, { ttl: null, uses: null, rate: null })).toMatchObject({
    expires_at: null,
    uses_left: null,
    rate: null,
  });
  await server.request("DELETE", `/api/tokens/${parent.id}`);
  expect((await edit(child.id, { name: "back" })).error).toBe("invalid");
});

test("an MCP client is told when an edit changes its tools", async () => {
  const { server, edit } = await setUp();
  const agent = await mint(server, "provider:files");
  const client = await connectMcp(server, { headers: agent.headers });
  const told = vi.fn();
  client.setNotificationHandler("notifications/tools/list_changed", told);
  const names = async () => (await client.listTools()).tools.map(({ name }) => name);
  expect(await names()).toContain("FILES_WRITE");
  await edit(agent.id, { scope: "provider:files except:row:FILES_WRITE" });
  await vi.waitFor(() => expect(told).toHaveBeenCalled(), 10_000);
  expect(await names()).not.toContain("FILES_WRITE");
});

test("a worker's rules for the rows that come with every token hold under its lease, and for what that mints", async () => {
  const server = await startServer();
  await server.result("TASK_CREATE", { objective: "Do the thing.", acceptance: [PASSES] });
  const worker = await mint(server, "pfx:WORK_ except:row:SCRIPT_RUN", { approve: "row:TOKEN_LIST" });
  const { client } = await leaseAs(worker);
  for (const holder of [client, await mint(client, "act")]) {
    expect((await holder.dispatch({ key: "SCRIPT_RUN", body: "return 1" })).error).toBe("scope_mismatch");
    expect((await holder.dispatch({ key: "TOKEN_LIST" })).error).toBe("approval_required");
  }
});

test("a denied row does not run, and an asked one waits, through an agent row and a worker's lease", async () => {
  const { server, script, requests } = await serverWithModel();
  const upstream = await startUpstream(() => ({ done: true }));
  await server.putRow({ key: "SEND", type: "http", target: `POST ${upstream.url}/send`, content: block({}) });
  const task = { objective: "Send it.", acceptance: [PASSES], capabilities: ["SEND"] };
  for (const [scope, limits, error] of [
    ["act except:row:SEND", {}, "scope_mismatch"],
    ["act", { approve: ["row:SEND"] }, "approval_required"],
  ]) {
    const agent = await mint(server, scope, limits);
    script(calling("DISPATCH", { key: "SEND" }), "Done.");
    const answer = await agent.dispatch({ key: "ROUTER", body: "Send it." });
    expect(JSON.stringify([answer.error, requests.at(-1)?.results])).toContain(error);
    await server.request("POST", "/api/work/task", task);
    const { client } = await leaseAs(agent);
    expect((await client.dispatch({ key: "SEND" })).error).toBe(error);
  }
  expect(upstream.requests).toEqual([]);
});

test("DISPATCH_ALLOWED gets round neither a denial nor a question, even of a tool that comes later", async () => {
  const server = await startServer();
  const tools = [tool("look"), tool("note")];
  const { server: address } = await httpUpstream({ tools });
  await server.result("DIR_IMPORT_MCP", { name: "notes", server: address });
  const agent = await mint(server, "provider:notes except:row:NOTES_WIPE", { approve: ["row:NOTES_NOTE"] });
  tools.push(tool("wipe"));
  expect((await server.result("DIR_SYNC", { name: "notes" })).added).toEqual(["NOTES_WIPE"]);
  const client = await connectMcp(server, { ...agent, query: "?allowed=provider:notes" });
  const textOf = async (key) =>
    (await client.callTool({ name: "DISPATCH_ALLOWED", arguments: { key } })).content[0].text;
  expect(await Promise.all(["NOTES_LOOK", "NOTES_NOTE", "NOTES_WIPE"].map(textOf))).toEqual([
    "{}",
    expect.stringContaining("approval_required"),
    expect.stringContaining("scope_mismatch"),
  ]);
});
