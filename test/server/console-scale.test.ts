import { expect, onTestFinished, test, vi } from "vitest";
import { Dispatcher } from "../../src/kernel/dispatch/dispatcher.js";
import { stringifyJson } from "../../src/kernel/json.js";
import { multiply } from "../support/crowd.js";
import { block, startServer } from "../support/server.js";
import { onWorkerd } from "../support/storage.js";

const ROWS = 10_000;
const RECEIPTS = 100_000;
const MOST = { htmlBytes: 100_000, itemsShown: 250, reads: 20, bytesRead: 150_000, itemsInAResult: 250 };

async function crowdedServer() {
  const first = await startServer();
  await first.putRow({
    key: "SHOP_ITEM",
    type: "fn",
    target: "echo",
    content: block({ WHAT: "Read an item." }),
  });
  await first.result("OBJECT_MUTATE", ["db:plan.md", "new", "First, the tests."]);
  await first.result("TASK_CREATE", {
    task_id: "tax",
    objective: "Add tax.",
    acceptance: [{ call: "ECHO", args: ["x"] }],
  });
  const { receipt } = await first.dispatch({ key: "SHOP_ITEM" });
  await first.close();
  const { storage } = first;
  await multiply(storage, "directory", "key = 'SHOP_ITEM'", ROWS, {
    key: "'SHOP_ITEM_' || i",
    provider: "'provider' || (i % 500)",
    ontology: "'job' || (i % 300)",
    test_state: "case when i % 3 = 0 then 'red' else 'green' end",
  });
  await multiply(storage, "directory_changes", "key = 'SHOP_ITEM'", ROWS, { key: "'SHOP_ITEM_' || i" });
  // The copies stand apart from the chain's own numbers. A tenth are steps of one call, and a tenth are one task's.
  await multiply(storage, "receipts", `id = '${receipt}'`, RECEIPTS, {
    first_seq: "1000000 + i",
    id: "'inv_' || (1000000 + i)",
    key: `case when i % 2 = 0 then 'SHOP_ITEM' else 'SHOP_ITEM_' || (i % ${ROWS}) end`,
    state: "case when i % 7 = 0 then 'failed' else 'ok' end",
    error: "case when i % 7 = 0 then 'upstream_error' end",
    parent: `case when i % 10 = 1 then '${receipt}' end`,
    task: "case when i % 10 = 2 then 'tax' end",
  });
  return { server: await startServer(storage), receipt };
}

const longestList = (value) =>
  value && typeof value === "object"
    ? Object.values(value).reduce(
        (most, each) => Math.max(most, longestList(each)),
        Object.keys(value).length,
      )
    : 0;

/** Addresses that differ only in a key, an id or a query's values are one kind of page. */
function kindOf(address) {
  const { pathname, searchParams } = new URL(address, "http://127.0.0.1");
  return `${pathname.replace(/\/(?:[A-Z]\w*|inv_\w+)/g, "/*")}?${[...searchParams.keys()].sort().slice(0, 1)}`;
}

test("with 10,000 rows and 100,000 receipts, each page reads and shows a bounded part", {
  tags: "stress",
  timeout: 300_000,
}, async () => {
  const { server, receipt } = await crowdedServer();
  expect((await server.result("DIR_LIST", { limit: 1 })).total).toBeGreaterThan(ROWS);
  // On workerd the reads cannot be watched, and the Worker's 128 MB bounds them.
  const dispatches = onWorkerd ? vi.fn() : vi.spyOn(Dispatcher.prototype, "dispatch");
  onTestFinished(() => dispatches.mockRestore());

  const addresses = [
    "/",
    "/console",
    "/console/directory/SHOP_ITEM",
    "/console/directory?q=item",
    `/console/receipts/${receipt}`,
    "/console/receipts?task=tax",
    "/console/work/task/tax",
  ];
  const kinds = new Set(addresses.map(kindOf));
  // The list grows as links lead to new kinds of page, so one that is added later is measured too.
  for (const address of addresses) {
    dispatches.mockClear();
    const { status, text } = (await server.get(address)).http;
    const answers = await Promise.all(dispatches.mock.results.map(({ value }) => value));
    const measured = {
      htmlBytes: Buffer.byteLength(text),
      itemsShown: text.match(/<(?:tr|li|option|article)\b/g)?.length ?? 0,
      reads: answers.length,
      bytesRead: Buffer.byteLength(stringifyJson(answers)),
      // GRAMMAR gives a count for every provider and job, so only its bytes are held to a bound.
      itemsInAResult: Math.max(
        0,
        ...answers.map(({ key, result }) => (key === "GRAMMAR" ? 0 : longestList(result))),
      ),
    };
    expect.soft(status, address).toBe(200);
    for (const [name, most] of Object.entries(MOST))
      expect.soft(measured[name], `${name} of ${address}`).toBeLessThanOrEqual(most);
    for (const [, written] of text.matchAll(/href="(\/console[^"#]*)/g)) {
      const link = written.replaceAll("&amp;", "&");
      if (!kinds.has(kindOf(link))) addresses.push(link);
      kinds.add(kindOf(link));
    }
  }
  const sections = "directory import receipts work objects articles inbox tokens vault".split(" ");
  expect(addresses).toEqual(expect.arrayContaining(sections.map((name) => `/console/${name}`)));
});
