import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { type Client, createClient, createServer, type Server } from "../../src/index.js";
import { freePort } from "../support/free-port.js";
import { newStorage, onPostgres, temporaryFolder } from "../support/storage.js";

const row = (run, more = {}) => ({
  what: "Do a thing for a test.",
  whenToUse: "in a test.",
  args: {},
  example: "",
  effect: "read",
  run,
  ...more,
});
const rows = {
  NEXT_ID: row(({ id }) => ({ next: id + 1n, at: new Date(0) }), {
    what: "Give the serial number of the following parcel.",
    args: { id: z.coerce.bigint() },
    example: "1",
  }),
  REFUSES: row((_, { refusal }) => Promise.reject(refusal("No stock.", "Order some."))),
  BREAKS: row(() => Promise.reject(new Error("an inner detail"))),
  RELAYS: row((_, { call }) => call("D1_QUERY", ["SELECT 1 AS one"])),
  COUNTS: row(() => ++calls, { effect: "write" }),
  HANGS: row(() => new Promise(() => {}), { timeoutMs: 200 }),
};

const cleanUps = [];
let calls = 0;
let server: Server;
let client: Client;
beforeAll(async () => {
  const storage = await newStorage((step) => cleanUps.push(step));
  server = await createServer({ ...storage, port: 0, rows, logLevel: "off", limit: { object_bytes: 1000 } });
  client = createClient({ url: `${server.url}/`, ownerKey: server.ownerKey });
});
afterAll(async () => {
  await server.close();
  for (const step of cleanUps) await step();
});

test("a program's row is found and called, and long integers keep their digits", async () => {
  const found = await client.call("DIR_SEARCH", ["serial number of a parcel"]);
  expect(JSON.stringify(found.result)).toContain("NEXT_ID");
  expect(await client.call("NEXT_ID", { id: 9007199254740993n })).toEqual({
    result: { next: 9007199254740994n, at: "1970-01-01T00:00:00.000Z" },
    receipt: expect.any(String),
  });
  expect((await client.call("NEXT_ID", [1], { select: "next" })).result).toBe(2);
});

test("a failure has a code and a fix, and only a refusal's words reach the caller", async () => {
  await expect(client.call("NEXT_ID")).rejects.toMatchObject({ code: "bad_arguments" });
  await expect(client.call("HANGS")).rejects.toMatchObject({ code: "timeout" });
  await expect(client.call("REFUSES")).rejects.toMatchObject({
    code: "invalid",
    message: "No stock.",
    fix: "Order some.",
    details: { receipt: expect.any(String) },
  });
  const fault = await client.call("BREAKS").catch((error) => error);
  expect(fault.code).toBe("internal");
  expect(fault.message + JSON.stringify(fault)).not.toContain("inner detail");
});

test("a row calls others with its caller's authority and no more", async () => {
  expect(JSON.stringify((await client.call("RELAYS")).result)).toContain("one");
  const { token } = (await client.call("TOKEN_MINT", { scope: "row:RELAYS" })).result;
  await expect(createClient({ url: server.url, token }).call("RELAYS")).rejects.toMatchObject({
    code: "scope_mismatch",
    message: expect.stringContaining("D1_QUERY"),
  });
});

test("an idempotency key runs the function once, and a signal ends the wait", async () => {
  const count = () => client.call("COUNTS", {}, { idempotencyKey: "once" });
  expect([(await count()).result, (await count()).result]).toEqual([1, 1]);
  const stop = new AbortController();
  const waiting = client.call("HANGS", {}, { signal: stop.signal });
  stop.abort(new Error("enough"));
  await expect(waiting).rejects.toThrow("enough");
});

test("update loses no change among writers who race from the object's creation on", async () => {
  const add = () => client.update("db:count", (count = "0") => String(Number(count) + 1));
  await Promise.all(Array.from({ length: 12 }, add));
  expect((await client.call("OBJECT_READ", ["db:count"])).result.content).toBe("12");
});

test("update gives up after its attempts, and repeats for no other error", async () => {
  await client.update("db:busy", () => "start");
  const overtaken = vi.fn(async () => {
    await client.update("db:busy", (text) => `${text}.`);
    return "mine";
  });
  await expect(client.update("db:busy", overtaken, { attempts: 3 })).rejects.toMatchObject({ code: "STALE" });
  expect(overtaken).toHaveBeenCalledTimes(3);
  const tooLong = vi.fn(() => "x".repeat(1001));
  await expect(client.update("db:busy", tooLong)).rejects.toMatchObject({ code: "too_large" });
  expect(tooLong).toHaveBeenCalledOnce();
});

test("a row whose function is gone says so, can be deleted, and harms no other", async () => {
  const storage = await newStorage();
  await (await createServer({ ...storage, listen: false, rows })).close();
  const later = await createServer({ ...storage, listen: false, rows: { REFUSES: row(() => "changed") } });
  onTestFinished(later.close);
  const { call } = createClient(later);
  expect((await call("REFUSES")).result).toBe("changed");
  await expect(call("COUNTS")).rejects.toMatchObject({
    code: "unavailable",
    message: expect.stringContaining("no function"),
  });
  const { current_hash } = (await call("OBJECT_READ", ["row:COUNTS"])).result;
  await call("DIR_DELETE", ["COUNTS", current_hash]);
  await expect(call("COUNTS")).rejects.toMatchObject({ code: "unknown_key" });
});

test.each([
  [{ prot: 1 }, 'no option "prot"'],
  [{ port: -1 }, "--port"],
  [{ rows: { ECHO: row(() => 1) } }, "reserved"],
  [{ rows: { EXEC: row(() => 1) } }, "reserved"],
  [{ rows: { SCRIPT: row(() => 1) } }, "reserved"],
  [{ rows: { lower: row(() => 1) } }, "not a key"],
  [{ rows: { A: row(undefined) } }, "A: run is missing"],
  [{ rows: { A: row(() => 1, { effect: "none" }) } }, "A: effect"],
  [{ rows: { A: row(() => 1, { args: { name: "string" } }) } }, "A: args.name"],
  [{ rows: { A: row(() => 1, { access: "anyone" }) } }, '"access" is not known'],
])("createServer refuses %j", async (options, words) => {
  await expect(createServer({ ...(await newStorage()), port: 0, ...options })).rejects.toThrow(words);
});

test("the client names a bad address or credential", async () => {
  expect(() => createClient({ url: "localhost:1", token: "t" })).toThrow("not a server's address");
  for (const credential of [{}, { token: "" }, { token: "", ownerKey: "k" }, { token: "a\nb" }])
    expect(() => createClient(credential)).toThrow("one credential");
  const absent = createClient({ url: `http://127.0.0.1:${await freePort()}`, token: "t" });
  await expect(absent.call("ECHO")).rejects.toMatchObject({
    code: "unavailable",
    fix: expect.stringContaining("url is its address"),
  });
});

test.skipIf(onPostgres)("the package exports two names, and the client loads no server", async () => {
  const program = `
    import { register } from "node:module";
    register("data:text/javascript," + encodeURIComponent(\`export function load(url, context, next) {
      if (/dist.(app|node|store)|zod|hono|kysely/.test(url)) throw new Error("Loaded " + url);
      return next(url, context);
    }\`));
    const library = await import("build-grammar");
    const { result } = await library.createClient(JSON.parse(process.argv[1])).call("ECHO", ["hi"]);
    console.log(Object.keys(library).join(), result);`;
  const words = ["--input-type=module", "-e", program, JSON.stringify(server)];
  expect((await promisify(execFile)(process.execPath, words)).stdout).toBe("createClient,createServer hi\n");
});

test("a server that listens leaves the program's globals alone", async () => {
  const program = `
    const before = [Request, Response];
    const { createServer } = await import("build-grammar");
    const server = await createServer({ data: process.argv[1], port: 0 });
    const { status } = await fetch(server.url + "/healthz");
    console.log(JSON.stringify([status, Request === before[0], Response === before[1]]));
    await server.close();`;
  const args = ["--input-type=module", "--eval", program, temporaryFolder()];
  const { stdout } = await promisify(execFile)(process.execPath, args);
  expect(JSON.parse(stdout)).toEqual([200, true, true]);
});

test.each([
  [undefined, 401],
  [true, 200],
])(
  "behind the program's listener, with publicDirectory %s, a keyless read gets %i",
  async (publicDirectory, status) => {
    const handler = await createServer({
      ...(await newStorage()),
      listen: false,
      rows,
      logLevel: "off",
      publicDirectory,
    });
    onTestFinished(handler.close);
    expect((await handler.fetch(new Request("http://localhost/api/directory/COUNTS"))).status).toBe(status);
  },
);
