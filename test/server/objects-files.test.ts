import { execFileSync } from "node:child_process";
import { chmodSync, lstatSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newStorage, temporaryFolder } from "../support/storage.js";
import { hashOf, objectsOf, serverWithFiles } from "../support/workspace.js";

test("a write keeps mode, line ends and byte-order mark, and its hash is the file's", async () => {
  const [before, after] = ["\uFEFFone\r\ntwo\r\n", "\uFEFFone\r\n2\r\nthree\r\n"];
  const server = await serverWithFiles({ "run.sh": before, mixed: "a\r\nb\n" });
  const { read, write, patch } = objectsOf(server);
  chmodSync(server.at("run.sh"), 0o751);
  expect((await read("run.sh")).result).toMatchObject({ content: before, current_hash: hashOf(before) });
  expect((await write("run.sh", before, "one\n2\nthree\n")).result.current_hash).toBe(hashOf(after));
  expect(server.onDisk("run.sh")).toBe(after);
  expect(lstatSync(server.at("run.sh")).mode & 0o777).toBe(0o751);
  expect((await write("run.sh", before, "1\ntwo\n")).merged).toBe("\uFEFF1\r\n2\r\nthree\r\n");
  await patch("mixed", "a\r\nb\n", "a\nb", "c\nd");
  expect(server.onDisk("mixed")).toBe("c\r\nd\n");
  expect(readdirSync(server.workspace).sort()).toEqual(["mixed", "run.sh"]);
});

test("an editor's change gives STALE, merges with a version that was only read, and is kept", async () => {
  const [base, edited] = ["a\nb\nc\n", "a\nb\nC\n"];
  const server = await serverWithFiles({ "a.txt": base });
  const { read, write, history } = objectsOf(server);
  await server.get("/api/objects/a.txt");
  server.save("a.txt", edited);
  const stale = await write("a.txt", base, "A\nb\nc\n");
  expect(stale).toMatchObject({ error: "STALE", ran: false, content: edited, merged: "A\nb\nC\n" });
  expect(server.onDisk("a.txt")).toBe(edited);
  server.save("a.txt", "never read");
  await write("a.txt", "never read", stale.merged);
  rmSync(server.at("a.txt"));
  expect(await write("a.txt", stale.merged, "x")).toMatchObject({ error: "not_found" });
  expect(await history("a.txt")).toMatchObject([
    { deleted: true, outside: true },
    { actor: "owner", outside: false },
    ...["never read", edited, base].map((content) => ({ hash: hashOf(content), outside: true })),
  ]);
  expect((await read("a.txt", 3)).result.content).toBe("never read");
});

test("what is not a text file of a fitting size is refused by name, and left alone", async () => {
  const latin = Buffer.from("caf\xe9", "latin1");
  const files = { latin, large: "x".repeat(11), "folder/a": "" };
  const server = await serverWithFiles(files, { limits: { object_bytes: 10 } });
  const { read, write, list, history } = objectsOf(server);
  execFileSync("mkfifo", [server.at("pipe")]);
  const errors = { latin: "invalid", large: "too_large", folder: "invalid", pipe: "invalid" };
  for (const [name, error] of Object.entries(errors)) {
    for (const answer of [await read(name), await write(name, null, "x"), await write(name, latin, "x")])
      expect(answer).toMatchObject({ error, message: expect.stringContaining(name) });
  }
  for (const name of ["folder/a/b", "n".repeat(300)]) {
    const answer = await write(name, null, "x");
    expect(answer).toMatchObject({ error: "invalid", ran: false });
    expect(answer.http.text).not.toContain(server.workspace);
  }
  expect(readFileSync(server.at("latin"))).toEqual(latin);
  expect(await history("latin")).toEqual([]);
  expect(await list("")).toEqual(["file:folder/a", "file:large", "file:latin"]);
});

test.skipIf(process.getuid() === 0)("a read-only file is not replaced", async () => {
  const server = await serverWithFiles({ a: "one" });
  chmodSync(server.at("a"), 0o444);
  expect(await objectsOf(server).write("a", "one", "two")).toMatchObject({ error: "forbidden", ran: false });
  expect(server.onDisk("a")).toBe("one");
});

test("no path leaves the workspace, or reaches .git, .env* or the data folder", async () => {
  const [workspace, outside] = [temporaryFolder(), temporaryFolder()];
  const secret = "private words";
  const hidden = [".git/config", ".env", ".env.local", "app/.envrc", "app/.git/HEAD"];
  const server = await serverWithFiles(
    { ...Object.fromEntries(hidden.map((name) => [name, secret])), ".gitignore": "" },
    { ...(await newStorage()), workspace, data: join(workspace, "state") },
  );
  writeFileSync(join(outside, "a"), secret);
  const links = {
    out: outside,
    "out-file": join(outside, "a"),
    dangling: join(outside, "new"),
    loop: "loop",
    settings: ".env",
    repo: ".git",
    keys: "state",
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, server.at(name));
  const { read, write, remove, list } = objectsOf(server);
  const refused = {
    forbidden: [
      ...hidden,
      ...Object.keys(links),
      ...["out/a", "out/new/b", "dangling/b", "repo/config", "repo/hooks/new", "keys/owner.key"],
      ...["state/owner.key", "STATE/owner.key", ".GIT/config", ".Env", ".git./config", ".g\u200cit/config"],
    ],
    bad_arguments: ["../a", "app/../../a", join(outside, "a"), `file:${outside}/a`, "..\\a", "C:/a", "a\0"],
  };
  for (const [error, paths] of Object.entries(refused)) {
    for (const path of paths) {
      for (const answer of [
        await read(path),
        await write(path, null, "x"),
        await write(path, secret, "x"),
        await remove(path, secret),
        await server.dispatch({ key: "OBJECT_HISTORY", args: [path] }),
        await server.dispatch({ key: "OBJECT_LIST", args: [`${path}/`] }),
      ])
        expect(answer, path).toMatchObject({ error, ran: false });
    }
  }
  expect(await list("")).toEqual(["file:.gitignore"]);
  expect(await list(".e")).toEqual([]);
  expect(readdirSync(outside)).toEqual(["a"]);
});

test("a link within the workspace is another name for its file, and stays a link", async () => {
  const server = await serverWithFiles({ "docs/a.md": "one", "node_modules/p/index.js": "" });
  const { write, list, history } = objectsOf(server);
  symlinkSync("docs/a.md", server.at("README.md"));
  symlinkSync(".", server.at("again"));
  expect((await write("README.md", "one", "two")).result.path).toBe("file:docs/a.md");
  expect([lstatSync(server.at("README.md")).isSymbolicLink(), server.onDisk("docs/a.md")]).toEqual([
    true,
    "two",
  ]);
  expect(await history("again/docs/a.md")).toHaveLength(2);
  expect(await list("")).toEqual(["file:README.md", "file:docs/a.md"]);
  expect(await list("node_modules/")).toEqual(["file:node_modules/p/index.js"]);
});
