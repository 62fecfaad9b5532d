import fs, { chmodSync, readdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { SPELLINGS, tagsOf } from "../support/spellings.js";
import { hashOf, objectsOf, serverWithFiles } from "../support/workspace.js";

const SEED = 20_261_229;
const NAMES = [
  ...["sp.txt", "sp.txt ", " sp.txt", "sp.txt.", "SP.txt", "sp.txt\t", "sp.txt\n", "sp.txt\u00a0", " "],
  ...[
    "caf\u00e9",
    "cafe\u0301",
    "a%20b",
    "a b",
    "a+b",
    "100%",
    "a%2Fb",
    "a|b",
    "a\\|b",
    "a\\b",
    "a/b",
    "end\\",
  ],
  ...["db:x", "a:b", "q?x=1#y", "dir /f", "dir/f", "...", "-/history", "$1 'x' \"y\"", "😀", ".env.example"],
];
const PIECES = ["a", "é", "😀", " ", "\n", "\r\n", "\r", "\0", "\uFEFF", "\uFFFF", "|", "\\", "$1", "%0A"];
const texts = fc.string({ unit: fc.constantFrom(...PIECES), maxLength: 10 });

function asStored(before, after) {
  const isCrlf = before.includes("\r\n") && !before.replaceAll("\r\n", "").includes("\n");
  const text = isCrlf ? after.replace(/\r?\n/g, "\r\n") : after;
  return before.startsWith("\uFEFF") && !text.startsWith("\uFEFF") ? `\uFEFF${text}` : text;
}

const overRest =
  (server) =>
  async (key, { path, ...body }) => {
    const method = key === "OBJECT_READ" ? "GET" : "PUT";
    const url = `/api/objects/${encodeURIComponent(path)}`;
    const answer = await server.request(method, url, method === "PUT" ? body : undefined);
    return { ...answer, result: answer };
  };

// Other systems' disks take several of these names for one.
const onLinux = test.runIf(process.platform === "linux");
const allFiles = () => Object.fromEntries(NAMES.map((name, index) => [name, `file ${index}`]));
const DOORS = Object.entries({ ...SPELLINGS, REST: overRest }).map((door, index) => [...door, SEED + index]);

for (const [spelling, connect, seed] of DOORS)
  onLinux(
    `any name is that file and any text is exact: ${spelling}`,
    { tags: tagsOf(spelling) },
    async () => {
      const files = allFiles();
      const server = await serverWithFiles(files);
      const call = await connect(server);
      const names = spelling.startsWith("curl")
        ? fc.sample(fc.constantFrom(...NAMES), { seed, numRuns: 4 })
        : NAMES;
      const samples = fc.sample(fc.tuple(texts, texts), { seed, numRuns: names.length });
      for (const [index, name] of names.entries()) {
        const [path, [before, after]] = [`file:${name}`, samples[index]];
        const label = JSON.stringify({ name, before, after });
        server.save(name, before);
        const current_hash = hashOf(before);
        // A body escapes a pipe only in an argument that is not its last.
        const read = await call("OBJECT_READ", { path, version: undefined });
        expect(read.result, label).toMatchObject({ path, content: before, current_hash });
        files[name] = asStored(before, after);
        const { result } = await call("OBJECT_MUTATE", { path, current_hash, content: after });
        expect(result, label).toMatchObject({ path, current_hash: hashOf(files[name]) });
      }
      expect(NAMES.map(server.onDisk)).toEqual(NAMES.map((name) => files[name]));
    },
  );

onLinux("any file is listed, deleted, and restored from its history", async () => {
  const contents = fc.sample(texts, { seed: SEED, numRuns: NAMES.length });
  const files = Object.fromEntries(NAMES.map((name, index) => [name, contents[index]]));
  const server = await serverWithFiles(files);
  const { list, read, remove, write } = objectsOf(server);
  expect(await list("")).toEqual(NAMES.map((name) => `file:${name}`).sort());
  for (const name of NAMES) {
    const path = `file:${name}`;
    expect((await remove(path, files[name])).result, name).toMatchObject({ deleted: true, version: 2 });
    expect(await write(path, null, (await read(path, 1)).result.content), name).toMatchObject({ ok: true });
  }
  expect(NAMES.map(server.onDisk)).toEqual(contents);
});

test("a stray space never leads to another object, and never makes one", async () => {
  const server = await serverWithFiles({ "a.txt": "one" });
  const { read, write, list } = objectsOf(server);
  await write("db:a.txt", null, "one");
  for (const path of ["a.txt ", " a.txt", "a.txt\n", "db:a.txt ", "new\\b.txt"]) {
    for (const answer of [await read(path), await write(path, "one", "two"), await write(path, null, "two")])
      expect(answer, path).toMatchObject({ error: "bad_arguments", argument: "path" });
  }
  expect([await list(""), await list("db:")]).toEqual([["file:a.txt"], ["db:a.txt"]]);
});

test("templates of .env are ordinary files, and real ones stay out of reach", async () => {
  const open = [".env.example", ".env.local.sample", ".envrc.template", "app/.env.dist"];
  const closed = [".env.production", ".env.example.local", ".env.defaults", ".env/a.example"];
  const server = await serverWithFiles(Object.fromEntries([...open, ...closed].map((name) => [name, "A="])));
  const { read, write, list } = objectsOf(server);
  symlinkSync(".env.production", server.at(".env.sample"));
  expect(await list("")).toEqual(open.map((name) => `file:${name}`));
  for (const name of open) expect(await write(name, "A=", "B="), name).toMatchObject({ ok: true });
  for (const name of [...closed, ".env.sample"])
    expect(await read(name), name).toMatchObject({ error: "forbidden" });
  chmodSync(server.at(".env.example"), 0o444);
  expect(await write(".env.example", "B=", "C=")).toMatchObject({ error: "forbidden" });
});

test("a patch and a merge work on lines however each one ends, and keep the ends", async () => {
  const server = await serverWithFiles();
  const { patch, read } = objectsOf(server);
  const ends = fc.array(fc.constantFrom("\n", "\r\n", "\r"), { minLength: 4, maxLength: 4 });
  const cases = fc.tuple(ends, fc.constantFrom("", "\uFEFF"), fc.constantFrom("\n", "\r\n"));
  for (const [ending, mark, typed] of fc.sample(cases, { seed: SEED, numRuns: 40 })) {
    const textOf = (words) => mark + [...words].map((word, line) => word + (ending[line] ?? "")).join("");
    const [base, find, replace] = [textOf("abcde"), [..."abc"].join(typed), [..."ABC"].join(typed)];
    server.save("a", base);
    await read("a");
    server.save("a", textOf("abcdE"));
    expect((await patch("a", base, find, replace)).merged, JSON.stringify(base)).toBe(textOf("ABCdE"));
    await patch("a", textOf("abcdE"), find, replace);
    expect(server.onDisk("a")).toBe(textOf("ABCdE"));
  }
  server.save("a", "x\r\ny x\ny");
  expect((await patch("a", "x\r\ny x\ny", "x\ny", "z")).message).toContain("more than once");
});

/** Runs `act` just before the server next calls this function of the file system on `path`. */
function justBefore(name, path, act) {
  const real = fs[name];
  const restore = () => {
    fs[name] = real;
    syncBuiltinESMExports();
  };
  fs[name] = (...args) => {
    if (args.includes(path)) {
      restore();
      act();
    }
    return real(...args);
  };
  syncBuiltinESMExports();
  onTestFinished(restore);
}

test("what an editor saves after the last comparison is kept", async () => {
  const server = await serverWithFiles();
  const { write, remove, history, read } = objectsOf(server);
  const at = (name) => `${fs.realpathSync(server.workspace)}/${name}`;
  const saves = {
    inPlace: (path) => writeFileSync(path, "the editor's"),
    byRename(path) {
      writeFileSync(`${path}~`, "the editor's");
      renameSync(`${path}~`, path);
    },
  };
  for (const [way, save] of Object.entries(saves)) {
    for (const [step, after] of [
      ["renameSync", "mine"],
      ["linkSync", "mine"],
      ["renameSync", null],
    ]) {
      const name = `${way}-${step}-${after}`;
      server.save(name, "first");
      justBefore(step, at(name), () => save(at(name)));
      expect(await (after ? write(name, "first", after) : remove(name, "first"))).toMatchObject({ ok: true });
      expect(await history(name), name).toMatchObject([
        { hash: after && hashOf(after), actor: "owner" },
        { outside: true },
        { hash: hashOf("first") },
      ]);
      expect((await read(name, 2)).result.content).toBe("the editor's");
      rmSync(at(name), { force: !after });
    }
  }
  justBefore("linkSync", at("new"), () => saves.inPlace(at("new")));
  expect(await write("new", null, "mine")).toMatchObject({ error: "exists" });
  justBefore("renameSync", at("new"), () => writeFileSync(at("new"), Buffer.of(0xff)));
  await write("new", "the editor's", "mine");
  const [, kept] = readdirSync(server.workspace).sort();
  expect(readdirSync(server.workspace).sort()).toEqual(["new", expect.stringMatching(/^new\.displaced-/)]);
  expect(fs.readFileSync(at(kept))).toEqual(Buffer.of(0xff));
});

test("a file that a crash left set aside is put back", async () => {
  const server = await serverWithFiles({ a: "one" });
  const { read, history } = objectsOf(server);
  await read("a");
  renameSync(server.at("a"), server.at(`.grammar-draft-aside-${hashOf("a").slice(0, 16)}`));
  expect((await read("a")).result.content).toBe("one");
  expect([readdirSync(server.workspace), (await history("a")).length]).toEqual([["a"], 1]);
});
