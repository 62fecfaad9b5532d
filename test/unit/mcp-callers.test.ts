import { expect, test } from "vitest";
import { Cancellations } from "../../src/doors/mcp/cancellations.js";
import { callableRows, usualRows } from "../../src/kernel/tools/listing.js";

const FIXED = ["DIR_SEARCH", "DIR_GET", "DISPATCH", "DISPATCH_READ", "SCRIPT_RUN", "RECEIPT_READ"];
const WITH_EVERY_TOKEN = [...FIXED, "DIR_LIST", "RECEIPT_GET"];
const shopKeys = (count) => Array.from({ length: count }, (_, index) => `SHOP_${100 + index}`);

async function listFor(kind, reached) {
  const rows = [...WITH_EVERY_TOKEN, ...shopKeys(50), "ECHO"]
    .sort()
    .map((key) => ({ key, enabled: true, tier: [...FIXED, "ECHO"].includes(key) ? "core" : "standard" }));
  const directory = {
    visibleTo: async () => rows,
    functions: new Map(WITH_EVERY_TOKEN.map((key) => [key.toLowerCase(), { access: "tokens" }])),
  };
  const caller = { kind, mayCall: ({ key }) => [...WITH_EVERY_TOKEN, ...reached].includes(key) };
  return usualRows(directory, await callableRows(directory, caller), kind === "token").map(({ key }) => key);
}

test("a lease or an agent that reaches 40 rows is shown them all", async () => {
  expect(await listFor("token", shopKeys(40))).toEqual([...FIXED, ...shopKeys(40)]);
});

test("one that reaches 41 is shown only the core rows among them", async () => {
  expect(await listFor("token", shopKeys(41))).toEqual(FIXED);
  expect(await listFor("token", [...shopKeys(40), "ECHO"])).toEqual([...FIXED, "ECHO"]);
});

test("the owner of a small directory is still shown only core rows", async () => {
  expect(await listFor("owner", shopKeys(3))).toEqual(FIXED);
});

const start = (calls, id) => {
  let signal: AbortSignal;
  calls.run(id, (given) => {
    signal = given;
    return new Promise(() => {});
  });
  return signal;
};

test("a cancellation needs the call's credential, session and id", () => {
  const cancellations = new Cancellations();
  const signal = start(cancellations.of("ann", "one"), 1);
  cancellations.of("bob", "one").cancel(1);
  cancellations.of("ann", "two").cancel(1);
  cancellations.of("ann", "one").cancel("1");
  expect(signal.aborted).toBe(false);
  cancellations.of("ann", "one").cancel(1);
  expect(signal.aborted).toBe(true);
});

test("a cancellation that could mean either of two calls stops neither", () => {
  const calls = new Cancellations().of("ann", null);
  const signals = [start(calls, 1), start(calls, 1)];
  calls.cancel(1);
  expect(signals.map(({ aborted }) => aborted)).toEqual([false, false]);
});
