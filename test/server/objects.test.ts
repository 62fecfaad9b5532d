import { describe, expect, test } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { startServer } from "../support/server.js";
import { SPELLINGS } from "../support/spellings.js";
import { onWorkerd, runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { hashOf, objectsOf, serverFor, serverWithFiles } from "../support/workspace.js";

const numbered = (count, word = "line") => Array.from({ length: count }, (_, n) => `${word} ${n}\n`).join("");

describe.each(["db:notes/a.txt", "file:notes/a.txt"])("%s", (path) => {
  test("every version is kept with its author, through deletion and back", async () => {
    const server = await serverFor(path);
    const agent = await mint(server, "pfx:OBJECT_");
    const { read, write, remove, history } = objectsOf(agent);
    expect(await read(path)).toMatchObject({ error: "not_found" });
    expect(await write(path, "x", "y")).toMatchObject({ error: "not_found" });
    expect(await remove(path, null)).toMatchObject({ error: "not_found" });
    const created = await write(path, null, "a|b\0😀");
    expect(await write(path, null, "again")).toMatchObject({ error: "exists", ran: false });
    expect(await write(path, "a|b\0😀", "\ud83d")).toMatchObject({ error: "bad_arguments" });
    const emptied = await agent.dispatch({ key: "OBJECT_MUTATE", body: `${path}|${hashOf("a|b\0😀")}|` });
    expect((await read(path)).result).toEqual({ path, content: "", current_hash: hashOf(""), claims: [] });
    expect((await write(path, "", "")).result.version).toBe(2);
    expect(await remove(path, "other")).toMatchObject({ error: "STALE", content: "" });
    const deleted = await remove(path, "");
    expect(await read(path)).toMatchObject({ error: "not_found" });
    const back = await objectsOf(server).write(path, null, "back");

    expect(await history(path)).toMatchObject([
      { version: 4, actor: "owner", receipt: back.receipt, hash: hashOf("back"), bytes: 4 },
      { version: 3, actor: agent.id, receipt: deleted.receipt, deleted: true },
      { version: 2, actor: agent.id, receipt: emptied.receipt, deleted: false },
      { version: 1, actor: agent.id, receipt: created.receipt, outside: false },
    ]);
    expect((await read(path, 1)).result.content).toBe("a|b\0😀");
    for (const version of [3, 5]) expect(await read(path, version)).toMatchObject({ error: "not_found" });
    const entries = (await verifiedChain(server)).filter(({ receipt }) => receipt === created.receipt);
    expect(entries.map(({ state }) => state)).toEqual(path.startsWith("db:") ? ["ok"] : ["running", "ok"]);
  });

  test("STALE has the current content, and merged only when the changes do not overlap", async () => {
    const { write, patch } = objectsOf(await serverFor(path));
    const [base, theirs] = ["a=0\nb=0\nc=0\n", "a=1\nb=0\nc=0\nd=1\n"];
    await write(path, null, base);
    await write(path, base, theirs);
    const stale = { error: "STALE", ran: false, content: theirs, current_hash: hashOf(theirs) };
    const merged = "a=1\nb=2\nc=0\nd=1\n";
    expect(await write(path, base, "a=0\nb=2\nc=0\n")).toMatchObject({ ...stale, merged });
    expect(await patch(path, base, "b=0", "b=2")).toMatchObject({ ...stale, merged });
    for (const answer of [
      await write(path, base, "a=2\nb=0\nc=0\n"),
      await write(path, base, "a=1\nb=0\nc=0\n"),
      await write(path, base, `${base}e=1\n`),
      await write(path, "never a version", "x"),
      await patch(path, base, "absent", "x"),
    ]) {
      expect(answer).toMatchObject(stale);
      expect([answer.http.status, answer.merged]).toEqual([409, undefined]);
    }
    expect(await write(path, theirs, merged)).toMatchObject({ ok: true });
  });

  test("a patch needs exactly one match, and takes its replacement as text", async () => {
    const { read, write, patch } = objectsOf(await serverFor(path));
    const content = "one\r\ntwo aaa\r\ntwo\r\n";
    await write(path, null, content);
    expect(await patch(path, content, "three", "x")).toMatchObject({ error: "invalid", argument: "find" });
    expect((await patch(path, content, "two", "x")).message).toContain("lines 2 and 3");
    expect(await patch(path, content, "aa", "x")).toMatchObject({ error: "invalid" });
    expect(await patch(path, content, "", "x")).toMatchObject({ error: "bad_arguments" });
    const { result } = await patch(path, content, "one\ntwo", "$& $1\n$$");
    expect((await read(path)).result).toMatchObject({
      content: "$& $1\r\n$$ aaa\r\ntwo\r\n",
      current_hash: result.current_hash,
    });
  });

  test("REST aliases, with lists and history in pages", async () => {
    const server = await serverFor(path);
    const url = `/api/objects/${path}`;
    for (const other of ["notes/b%20c.txt", "notes/deep/d.txt", "notes_e.txt", "Notes2/f.txt"])
      await server.request("PUT", url.replace("notes/a.txt", other), { current_hash: "new", content: "" });
    const { current_hash } = await server.request("PUT", url, { current_hash: "new", content: "one" });
    await server.request("PATCH", url, { current_hash, find: "ne", replace: "" });
    expect(await server.get(url)).toMatchObject({ ok: true, content: "o", current_hash: hashOf("o") });

    const folder = path.replace("a.txt", "");
    const first = await server.get(`/api/objects?prefix=${folder}&limit=2`);
    expect(first).toMatchObject({ total: 3, objects: [{ path }, { path: `${folder}b c.txt` }] });
    expect(await server.get(`/api/objects?prefix=${folder}&cursor=${first.next}`)).toMatchObject({
      objects: [{ path: `${folder}deep/d.txt` }],
      next: null,
    });
    expect(await server.request("DELETE", `${url}?current_hash=${hashOf("o")}`)).toMatchObject({
      deleted: true,
    });
    expect((await server.get(`/api/objects?prefix=${folder}`)).total).toBe(2);
    const history = `/api/objects/-/history?path=${path}&limit=2`;
    const { total, next } = await server.get(history);
    expect(await server.get(`${history}&cursor=${next}`)).toMatchObject({
      total,
      versions: [{ version: 1 }],
      next: null,
    });
    expect((await server.keyless.get(`${url}?version=1`)).http.status).toBe(401);
  });

  test("content past the limit is refused, however it grows", async () => {
    const { write, patch } = objectsOf(await serverFor(path, { limits: { object_bytes: 4 } }));
    const tooLarge = { error: "too_large", limit: "object_bytes" };
    expect(await write(path, null, "ééé")).toMatchObject(tooLarge);
    await write(path, null, "abcd");
    expect(await patch(path, "abcd", "a", "aa")).toMatchObject(tooLarge);
  });
});

test("content with pipes survives a tag, a body and MCP", async () => {
  const server = await startServer();
  const content = " a | b \\| c\n";
  for (const spelling of ["tag", "HTTP with a body", "MCP over HTTP"]) {
    const call = await SPELLINGS[spelling](server);
    await call("OBJECT_MUTATE", { path: spelling, current_hash: "new", content });
    expect((await call("OBJECT_READ", { path: spelling })).result.content, spelling).toBe(content);
  }
});

test("without a workspace a bare path is stored, and a file or an unknown prefix is refused", async () => {
  const { read, write } = objectsOf(await startServer());
  expect((await write("./a//b", null, "x")).result.path).toBe("db:a/b");
  expect((await read("file:a/b")).fix).toContain(onWorkerd ? "joined machines" : "--workspace");
  for (const path of ["other:a", "db:", "a/", "a\nb", "a".repeat(601)])
    expect(await read(path), path).toMatchObject({ error: "bad_arguments", argument: "path" });
});

test("small changes to a large object cost little, and each version reads back", async () => {
  const server = await startServer();
  const { read, write } = objectsOf(server);
  // Neighbours share the first or the second half of a surrogate pair.
  const faces = ["\u{1F600}", "\u{1F601}", "\u{1FA01}", ""];
  const versions = Array.from({ length: 70 }, (_, n) => numbered(300) + faces[n % 4] + numbered(300));
  for (const [index, content] of versions.entries()) await write("a", versions[index - 1] ?? null, content);
  for (const [index, content] of versions.entries())
    expect((await read("a", index + 1)).result.content).toBe(content);
  const [{ size }] = await runSql(
    server.storage,
    "select sum(length(middle)) as size from object_versions where path = 'db:a'",
  );
  expect(Number(size)).toBeGreaterThan(versions[0].length / 2);
  expect(Number(size)).toBeLessThan(versions[0].length * 4);
});

test("far-apart edits to a long text merge, and a rewrite too large to compare is plain STALE", async () => {
  const { write } = objectsOf(await startServer());
  const base = `${"}\n\n".repeat(10_000)}middle\n${"}\n\n".repeat(10_000)}`;
  const theirs = base.replace("middle", "centre");
  await write("a", null, base);
  await write("a", base, theirs);
  expect((await write("a", base, `top\n${base}end\n`)).merged).toBe(`top\n${theirs}end\n`);
  const rewrite = await write("a", base, numbered(20_000) + base);
  expect([rewrite.error, rewrite.merged]).toEqual(["STALE", undefined]);
});

test("a claim is shown to readers and writers, blocks nobody, and expires", async () => {
  const server = await (onWorkerd ? startServer() : serverWithFiles());
  await objectsOf(server).write("a.txt", null, "one");
  const [ann, bob] = [await mint(server, "act"), await mint(server, "act")];
  const claims = [{ holder: "ann", actor: ann.id }];
  await ann.result("FILE_CLAIM", "claim|a.txt|ann|5");
  await ann.result("FILE_CLAIM", `claim|${onWorkerd ? "db" : "file"}:./a.txt|ann|10`);
  const { read, write } = objectsOf(bob);
  expect((await read("a.txt")).result.claims).toMatchObject(claims);
  expect((await write("a.txt", "one", "two")).result.claims).toMatchObject(claims);
  expect(await write("a.txt", "one", "three")).toMatchObject({ error: "STALE", claims });
  expect(await bob.result("FILE_CLAIM", "release|a.txt|ann")).toMatchObject({ released: false, claims });
  expect((await bob.result("FILE_CLAIM", "claim|a.txt")).claims).toHaveLength(2);
  expect(await bob.result("FILE_CLAIM", "release|a.txt")).toMatchObject({ released: true, claims });

  await server.result("FILE_CLAIM", "claim|row:D1_QUERY");
  expect((await server.result("FILE_CLAIM", "list")).total).toBe(2);
  expect((await server.result("FILE_CLAIM", "list|a")).total).toBe(1);
  expect(await bob.request("POST", "/api/objects/-/claims", { op: "list" })).toMatchObject({ claims });
  expect(await bob.dispatch({ key: "FILE_CLAIM", body: "claim" })).toMatchObject({ error: "bad_arguments" });
  await runSql(server.storage, "update claims set expires_at = '2000-01-01T00:00:00.000Z'");
  expect((await bob.result("FILE_CLAIM", "check|a.txt")).claims).toEqual([]);
  expect((await bob.result("FILE_CLAIM", "list")).total).toBe(0);
});
