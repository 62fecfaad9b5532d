import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { sha256 } from "../../src/kernel/hash.js";
import { clientOf } from "../support/client.js";
import { logIn } from "../support/grants.js";
import { block, startServer } from "../support/server.js";
import { browserOf, colleague, cookieOf, linkFor } from "../support/sessions.js";
import { runSql } from "../support/sql.js";
import { temporaryFolder } from "../support/storage.js";
import { OWNERS_ONLY, startInUse } from "../support/team.js";
import { mint } from "../support/tokens.js";

const whoIs = async (browser) => (await browser.get("/api/tokens/self")).id;
const errorOf = async (client, key, args) => (await client.dispatch({ key, args })).error;

async function daysLater(days, ask) {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + days * 24 * 3600_000 });
  return ask().finally(() => vi.useRealTimers());
}

describe("a token's link and session", () => {
  test("a robot's fetch uses nothing up, and the link then works once, for three days", async () => {
    const server = await startServer();
    const { id } = await mint(server, "viewer", { name: "Dana" });
    const link = await linkFor(server, "Dana");
    const { http } = await server.keyless.get(link);
    expect([http.status, http.headers.get("set-cookie")]).toEqual([200, null]);
    expect((await daysLater(4, () => server.keyless.request("POST", link))).http.status).toBe(401);
    const uses = await daysLater(2, () =>
      Promise.all([1, 2, 3].map(() => server.keyless.request("POST", link))),
    );
    expect(uses.map(({ http }) => http.status).sort()).toEqual([200, 401, 401]);
    const browser = browserOf(
      server,
      uses.find(({ ok }) => ok),
    );
    expect(await daysLater(60, () => whoIs(browser))).toBe(id);
    expect(await daysLater(100, () => whoIs(browser))).toBeUndefined();
    await browser.request("DELETE", "/api/session");
    expect(await whoIs(browser)).toBeUndefined();
  });

  test("a new link cancels the unused one, and only a token's latest sessions are kept", async () => {
    const server = await startServer();
    const [dana, sam] = [await mint(server, "viewer"), await colleague(server, "viewer")];
    const [missent, sams, resent] = [
      await linkFor(server, dana.id),
      await linkFor(server, sam.id),
      await linkFor(server, dana.id),
    ];
    expect((await server.keyless.request("POST", missent)).http.status).toBe(401);
    expect((await server.keyless.request("POST", sams)).http.status).toBe(200);
    const first = browserOf(server, await server.keyless.request("POST", resent));
    const later = [];
    while (later.length < 19) later.push(browserOf(server, await dana.request("POST", "/api/session")));
    expect(await whoIs(first)).toBe(dana.id);
    await daysLater(1, async () => later.push(browserOf(server, await dana.request("POST", "/api/session"))));
    expect(await Promise.all([first, ...later, sam].map(whoIs))).toEqual([
      undefined,
      ...later.map(() => dana.id),
      sam.id,
    ]);
  });

  test("signing a token out ends its sessions and its link, and nothing else", async () => {
    const server = await startServer();
    const [dana, sam] = [await colleague(server, "viewer"), await colleague(server, "viewer")];
    const unused = await linkFor(dana, dana.id);
    expect(await errorOf(sam, "SESSION_REVOKE", { token: dana.id })).toBe("not_found");
    expect(await server.result("SESSION_REVOKE", { token: dana.id })).toEqual({ id: dana.id, ended: 2 });
    expect([await whoIs(dana), await whoIs(sam)]).toEqual([undefined, sam.id]);
    expect((await server.keyless.request("POST", unused)).http.status).toBe(401);
    const again = await server.keyless.request("POST", await linkFor(server, dana.id));
    expect(await whoIs(browserOf(server, again))).toBe(dana.id);
  });

  test("they follow an edit at once, and die with the token or an ancestor", async () => {
    const server = await startServer();
    const parent = await mint(server, "act");
    const { id } = await mint(parent, "row:ECHO", { ttl: 3600 });
    const browser = browserOf(server, await server.keyless.request("POST", await linkFor(server, id)));
    const unused = await linkFor(server, id);
    expect((await browser.get("/console/work")).http.status).toBe(403);
    await server.result("TOKEN_UPDATE", { id, add: "row:WORK_LIST" });
    expect((await browser.get("/console/work")).http.status).toBe(200);
    expect(await daysLater(1, () => whoIs(browser))).toBeUndefined();
    await server.result("TOKEN_REVOKE", parent.id);
    expect(await whoIs(browser)).toBeUndefined();
    expect((await server.keyless.request("POST", unused)).http.status).toBe(401);
    expect(await errorOf(server, "SESSION_LINK", { token: id })).toBe("invalid");
  });

  test("whom they stand for cannot be changed, even with a row planted to match", async () => {
    const server = await startServer();
    const [narrow, wide] = [await mint(server, "row:ECHO"), await mint(server, "act")];
    const code = (await linkFor(server, narrow.id)).split("=")[1];
    const session = cookieOf(await narrow.request("POST", "/api/session")).split("=")[1];
    for (const forged of [code.replace(narrow.id, wide.id), code.replace(`.${narrow.id}`, ""), session]) {
      await runSql(server.storage, `delete from sessions where hash = '${sha256(forged)}'`);
      await runSql(
        server.storage,
        `insert into sessions (hash, kind, expires_at) values ('${sha256(forged)}', 'link', '2999-01-01')`,
      );
      expect((await server.keyless.request("POST", `/web/open?code=${forged}`)).http.status).toBe(401);
    }
  });

  test("making one gains nothing", async () => {
    const server = await startInUse();
    const dana = await colleague(server, "act");
    const child = await mint(dana, "row:ECHO");
    for (const token of [dana.id, child.id])
      expect(
        await whoIs(browserOf(server, await server.keyless.request("POST", await linkFor(dana, token)))),
      ).toBe(token);
    expect(await errorOf(dana, "SESSION_LINK", {})).toBe("scope_mismatch");
    expect(await errorOf(dana, "SESSION_LINK", { token: server.agent.id })).toBe("not_found");
    const owners = new URL((await server.result("SESSION_LINK", {})).url).searchParams.get("code");
    expect(await errorOf(dana, "SESSION_START", { code: owners })).toBe("unauthorized");
    // An agent that has never seen its token gets no credential by calling a row.
    for (const key of ["SESSION_LINK", "SESSION_START"])
      expect(await errorOf(server.agent, key, key === "SESSION_LINK" ? { token: server.agent.id } : {})).toBe(
        "scope_mismatch",
      );

    const { lease_token } = await server.result("WORK_LEASE", { agent: "worker" });
    const { url } = await server.result("ARTICLE_INVITE", { slug: "plan" });
    const holding = (token) => clientOf(server.url, { authorization: `Bearer ${token}` });
    const beneathLease = (await mint(holding(lease_token), "row:WORK_GET")).token;
    for (const token of [
      lease_token,
      beneathLease,
      (await logIn(server)).access_token,
      new URL(url).searchParams.get("share"),
    ]) {
      expect(await errorOf(server, "SESSION_LINK", { token })).toBe("scope_mismatch");
      expect((await holding(token).request("POST", "/api/session")).http.status).toBeOneOf([401, 403]);
    }
  });

  test("a page's reads are free only in a session, which a limited token cannot start for itself", async () => {
    const server = await startServer();
    for (const limits of [{ uses: 9 }, { rate: 9 }]) {
      const limited = await mint(server, "viewer row:SESSION_LINK", limits);
      for (const one of [limited, await mint(limited, "viewer row:SESSION_LINK")]) {
        expect((await one.request("POST", "/api/session")).error).toBe("scope_mismatch");
        expect(await errorOf(one, "SESSION_LINK", { token: one.id })).toBe("scope_mismatch");
      }
    }
    const bearer = await mint(server, "viewer", { uses: 1 });
    await bearer.get("/console/articles");
    expect((await bearer.get("/api/tokens/self")).uses_left).toBe(0);
    const dana = await colleague(server, "member", { uses: 1, approve: "row:WORK_LIST" });
    expect((await dana.get("/console/work")).http.status).toBe(403);
    expect((await dana.get("/console/articles")).http.status).toBe(200);
    expect((await server.get("/api/receipts?state=pending")).total).toBe(0);
    expect([await errorOf(dana, "ECHO", ["1"]), await errorOf(dana, "ECHO", ["2"])]).toEqual([
      undefined,
      "token_exhausted",
    ]);
  });

  test("signing in takes away nothing that a visitor reads", async () => {
    const server = await startInUse();
    const dana = await colleague(server, "row:ECHO");
    expect((await dana.get("/a/guide")).http.text).toContain("Drain the node");
    expect((await dana.get("/a/plan")).http.status).toBe(404);
  });
});

describe("the presets", () => {
  test("are stored as ordinary terms, and none reads an upstream, a file, a secret or another's payload", async () => {
    const server = await startInUse();
    await server.putRow({
      key: "MAIL",
      type: "http",
      target: `GET ${server.upstream.url}/`,
      content: block({}),
    });
    const { receipts } = await server.get("/api/receipts");
    for (const preset of ["viewer", "member", "approver"]) {
      const person = await mint(server, preset);
      expect(person.minted.warnings).toEqual([]);
      expect(person.minted.scope).not.toContain(preset);
      for (const key of [
        "MAIL",
        "PAY",
        "OBJECT_READ",
        "VAULT_LIST",
        "LOCAL_EXEC",
        "WORK_LEASE",
        "ARTICLE_DELETE",
        "ARTICLE_IMPORT",
        "ARTICLE_PUT",
        "ARTICLE_UPDATE",
        "HTTP_FETCH",
      ])
        expect(await errorOf(person, key), `${preset} ${key}`).toBe("scope_mismatch");
      expect((await person.get("/api/receipts?whose=all&key=ECHO")).total).toBe(1);
      expect((await person.get("/api/receipts?whose=all&q=private-argument")).receipts).toEqual([]);
      for (const path of [
        "/api/work/task/owners",
        "/api/work/audit",
        ...receipts.map(({ id }) => `/api/receipts/${id}`),
      ]) {
        const { status, text } = (await person.get(path)).http;
        expect(status, path).toBe(200);
        for (const secret of OWNERS_ONLY) expect(text, path).not.toContain(secret);
      }
    }
    expect((await server.agent.get("/api/receipts?whose=all")).error).toBe("scope_mismatch");
    const { lease_token } = await server.result("WORK_LEASE", { agent: "worker" });
    const worker = clientOf(server.url, { authorization: `Bearer ${lease_token}` });
    expect((await worker.get("/api/receipts?whose=all")).error).toBe("scope_mismatch");
    expect((await worker.get(`/api/receipts/${server.held}`)).error).toBe("not_found");
  });

  test("a scope that could be written before them shows nobody else's receipt", async () => {
    const server = await startInUse();
    for (const scope of [
      "act",
      "pfx:AUDIT_",
      "read rows:AUDIT_LIST,AUDIT_STATS",
      "read row:RECEIPT_APPROVE",
    ]) {
      const token = await mint(server, scope);
      for (const whose of ["all", "decidable"])
        expect((await token.get(`/api/receipts?whose=${whose}`)).error, scope).toBe("scope_mismatch");
      expect((await token.get(`/api/receipts/${server.held}`)).error, scope).toBe("not_found");
      const { status, text } = (await token.get("/console/receipts")).http;
      expect([status, text.includes(server.held)], scope).toEqual([200, false]);
    }
  });

  test("a member's task names no path, which would show, freeze or free the workspace's files", async () => {
    const workspace = temporaryFolder();
    writeFileSync(join(workspace, "merger.md"), "");
    const server = await startServer({ workspace });
    const task = { objective: "Do it", acceptance: [{ call: "ECHO", args: ["$evidence.word"] }] };
    const member = await mint(server, "member");
    await member.result("TASK_CREATE", { ...task, task_id: "own" });
    for (const paths of [{ protected: ["merger.md"] }, { protected: ["none"] }, { unprotected: ["test"] }]) {
      expect(await errorOf(member, "TASK_CREATE", { ...task, ...paths })).toBe("scope_mismatch");
      expect(await errorOf(member, "TASK_REVISE", { task_id: "own", ...paths })).toBe("scope_mismatch");
    }
    await server.result("TASK_REVISE", { task_id: "own", protected: ["merger.md"] });
    await member.result("TASK_REVISE", { task_id: "own", objective: "Do it well" });
    for (const paths of [[], ["none"]])
      expect(await errorOf(member, "TASK_REVISE", { task_id: "own", protected: paths })).toBe(
        "scope_mismatch",
      );
    const reader = await mint(server, "member row:OBJECT_READ");
    expect((await reader.result("TASK_CREATE", { ...task, protected: ["none"] })).warnings).toHaveLength(1);
  });

  test("a member's task runs no command, lends no more than the member has, and touches nobody else's", async () => {
    const server = await startInUse();
    const member = await mint(server, "member");
    const task = { objective: "Do it", acceptance: [{ call: "ECHO", args: ["$evidence.word"] }] };
    for (const change of [
      { acceptance: [{ command: "true" }] },
      { acceptance: [{ call: "LOCAL_EXEC", args: ["true"] }] },
      { setup: "true" },
      { capabilities: ["PAY"] },
    ])
      expect(await errorOf(member, "TASK_CREATE", { ...task, ...change })).toBeOneOf([
        "scope_mismatch",
        "disabled",
      ]);
    expect(await errorOf(member, "TASK_CREATE", { ...task, replaces: ["owners"] })).toBe("invalid");
    for (const key of ["TASK_REVISE", "TASK_RETRY", "TASK_RELEASE", "TASK_SUPERSEDE"])
      expect(await errorOf(member, key, { task_id: "owners" })).toBe("scope_mismatch");
    await member.result("TASK_CREATE", { ...task, capabilities: ["act"], priority: 1 });
    const { lease_token, task: leased } = await server.result("WORK_LEASE", { agent: "worker" });
    const worker = clientOf(server.url, { authorization: `Bearer ${lease_token}` });
    expect([await errorOf(worker, "ECHO", ["hi"]), await errorOf(worker, "PAY", ["1"])]).toEqual([
      undefined,
      "scope_mismatch",
    ]);
    await member.result("TASK_RELEASE", { task_id: leased.task_id });
    expect(await errorOf(worker, "ECHO", ["hi"])).toBe("revoked");
  });

  test("an approver decides others' calls, and never its own family's, an excepted row's or a sensitive one's", async () => {
    const server = await startInUse();
    const hold = async (client, key, args) => {
      const { error, receipt } = await client.dispatch({ key, args });
      expect(error).toBe("approval_required");
      return receipt;
    };
    const sam = await mint(server, "approver row:PAY", { approve: "row:PAY" });
    const child = await mint(sam, "approver row:PAY");
    const [own, childs] = [await hold(sam, "PAY", ["1"]), await hold(child, "PAY", ["2"])];
    const keeper = await mint(server, "row:VAULT_DELETE", { approve: "write" });
    const sensitive = await hold(keeper, "VAULT_DELETE", ["VAULTED_NAME"]);
    const wary = await mint(server, "approver except:row:PAY");
    const upstart = await mint(await mint(server, "row:RECEIPT_APPROVE"), "row:RECEIPT_APPROVE decide:act");
    for (const [who, id] of [
      [sam, own],
      [sam, childs],
      [child, own],
      [sam, sensitive],
      [wary, server.held],
      [upstart, server.held],
    ])
      expect(await errorOf(who, "RECEIPT_APPROVE", { id })).toBe("scope_mismatch");
    expect((await sam.get(`/api/receipts/${sensitive}`)).args).toBeUndefined();
    expect((await sam.get("/api/receipts?whose=decidable")).receipts).toMatchObject([{ id: server.held }]);
    expect(server.upstream.requests).toEqual([]);

    expect(await sam.result("RECEIPT_APPROVE", { id: server.held })).toMatchObject({ state: "ok" });
    expect(server.upstream.requests).toHaveLength(1);
    expect((await sam.get(`/api/receipts/${server.held}`)).result).toBeUndefined();
  });

  test("neither a session nor a lease lets a token decide more", async () => {
    const server = await startInUse();
    const linker = await mint(server, "row:SESSION_LINK", { approve: "write" });
    const { receipt: id } = await linker.dispatch({ key: "SESSION_LINK", args: { token: linker.id } });
    expect(await errorOf(await colleague(server, "approver"), "RECEIPT_APPROVE", { id })).toBe(
      "scope_mismatch",
    );

    await server.result("TASK_REVISE", {
      task_id: "owners",
      capabilities: ["RECEIPT_APPROVE", "decide:act"],
    });
    const worker = await mint(server, "act except:row:PAY");
    const { lease_token } = await worker.result("WORK_LEASE", { agent: "worker" });
    const lease = clientOf(server.url, { authorization: `Bearer ${lease_token}` });
    expect(await errorOf(lease, "RECEIPT_APPROVE", { id: server.held })).toBe("scope_mismatch");
  });
});
