import { expect, test } from "vitest";
import { snapshotOf } from "../../src/features/directory/pages/draft.js";
import { restart, startServer } from "../support/server.js";
import { browserOf, colleague } from "../support/sessions.js";
import { runSql } from "../support/storage.js";

const NEEDED = ["SESSION_LINK", "SESSION_START", "SESSION_END", "DIR_GET", "DIR_PATCH"];

async function signsIn(server) {
  const { url } = await server.result("SESSION_LINK", {});
  return (await server.keyless.request("POST", url.slice(server.url.length))).ok;
}

test("no kind of write disables a row that signing in or enabling needs", async () => {
  const server = await startServer();
  for (const key of NEEDED) {
    const { content, current_hash } = await server.result("OBJECT_READ", { path: `row:${key}` });
    const { hash: expected_hash } = await server.result("DIR_GET", { key });
    const row = { ...JSON.parse(content), enabled: false };
    for (const [write, args] of [
      ["DIR_PATCH", { key, expected_hash, enabled: false }],
      ["DIR_PUT", { ...row, expected_hash }],
      ["DIR_IMPORT", { rows: [{ ...row, expected_hash }] }],
      ["OBJECT_MUTATE", { path: `row:${key}`, current_hash, content: JSON.stringify(row) }],
    ])
      expect((await server.dispatch({ key: write, args })).message, write).toContain(`${key} is needed to`);
    const { skipped } = await server.result("DIR_MERGE", { source: "mine", rows: [row], overwrite: true });
    expect(skipped).toMatchObject([{ key, reason: expect.stringContaining("is needed to") }]);
    const deletion = await server.dispatch({ key: "DIR_DELETE", args: { key, expected_hash } });
    expect(deletion).toMatchObject({ error: "invalid_row" });
  }
  expect(await signsIn(server)).toBe(true);
});

test("their tier keeps nobody out", async () => {
  const server = await startServer();
  for (const key of NEEDED) {
    const { hash } = await server.result("DIR_GET", { key });
    await server.result("DIR_PATCH", { key, expected_hash: hash, tier: "standard" });
  }
  expect(await signsIn(server)).toBe(true);
  expect(await (await colleague(server, "row:ECHO")).request("DELETE", "/api/session")).toMatchObject({
    ok: true,
  });
});

test("a database in which signing in is disabled lets its owner in after a start", async () => {
  const before = await startServer();
  await runSql(
    before.storage,
    "update directory set enabled = 0, hash = 'disabled' where key in ('SESSION_START', 'SESSION_LINK', 'DIR_MERGE')",
  );
  const server = await restart(before);
  expect(await signsIn(server)).toBe(true);
  expect(await server.result("DIR_GET", { key: "DIR_MERGE" })).toMatchObject({ enabled: false });
});

test("with every other row disabled, the owner signs in and enables one from its page", async () => {
  const before = await startServer();
  await runSql(before.storage, "update directory set enabled = 0, hash = 'disabled'");
  const server = await restart(before);
  const { url } = await server.result("SESSION_LINK", {});
  const browser = browserOf(server, await server.keyless.request("POST", url.slice(server.url.length)));
  const { http } = await browser.request("GET", "/console/directory/DIR_BROWSE/edit");
  expect(http.text).toContain('data-action="row-save"');
  const row = await server.result("DIR_GET", { key: "DIR_BROWSE" });
  const base = JSON.stringify(snapshotOf(row, row.hash));
  const fields = { key: "DIR_BROWSE", base, enabled: "true" };
  const partial = { ...fields, base: JSON.stringify({ hash: row.hash, texts: {} }) };
  expect((await browser.request("POST", "/console/actions/row-save", partial)).problem.message).toContain(
    "edited from",
  );
  expect(await browser.request("POST", "/console/actions/row-save", fields)).toMatchObject({
    notice: "Saved.",
  });
});
