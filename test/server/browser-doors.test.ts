import { describe, expect, test, vi } from "vitest";
import { clientOf } from "../support/client.js";
import { block, startServer } from "../support/server.js";
import { browserOf, cookieOf } from "../support/sessions.js";
import { onWorkerd } from "../support/storage.js";
import { storedText } from "../support/stored-text.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

const ECHO = { key: "ECHO", body: "hi" };

describe("an owner's session", () => {
  test("starts from a link that works once, which fetching it does not use up", async () => {
    const server = await startServer();
    const link = (await server.request("POST", "/api/session/link")).url.slice(server.url.length);
    for (const method of ["HEAD", "GET"]) {
      const { http } = await server.keyless.request(method, link);
      expect([http.status, http.headers.get("set-cookie")]).toEqual([200, null]);
    }
    const visits = await Promise.all([1, 2, 3].map(() => server.keyless.request("POST", link)));
    expect(visits.map(({ http }) => http.status).sort()).toEqual([200, 401, 401]);
    const opened = visits.find(({ http }) => http.status === 200);
    expect(opened.http.headers.get("set-cookie")).toMatch(/HttpOnly.*SameSite=Strict/);
    expect(await browserOf(server, opened).get("/api/vault")).toMatchObject({ ok: true });
    const stored = await storedText(server.storage);
    for (const secret of [link, cookieOf(opened)]) expect(stored).not.toContain(secret.split("=")[1]);
    expect(stored).not.toContain(opened.proof);
  });

  test("needs both its cookie and its own proof, and counts only on the server's own pages", async () => {
    const server = await startServer();
    const [started, other] = [
      await server.request("POST", "/api/session"),
      await server.request("POST", "/api/session"),
    ];
    const cookie = cookieOf(started);
    for (const headers of [
      {},
      { origin: "https://evil.example" },
      { origin: "http://127.0.0.1:1" },
      { "sec-fetch-site": "same-site" },
      { "sec-fetch-site": "cross-site", origin: server.url },
      { "sec-fetch-site": "same-origin", origin: server.url },
    ]) {
      expect(await server.keyless.dispatch(ECHO, { cookie, ...headers })).toMatchObject({
        error: "forbidden",
      });
      expect((await server.keyless.get("/api/vault", { cookie, ...headers })).ok).toBe(false);
    }
    for (const headers of [
      { cookie, "x-session-proof": other.proof },
      { cookie, "x-session-proof": "" },
      { cookie, "x-session-proof": cookie.split(".")[1] },
      { "x-session-proof": started.proof },
    ]) {
      expect(await server.keyless.dispatch(ECHO, headers)).toMatchObject({ error: "unauthorized" });
    }
    const browser = browserOf(server, started);
    expect((await browser.dispatch(ECHO, { origin: server.url })).ok).toBe(true);
    expect((await browser.dispatch(ECHO, { origin: "http://127.0.0.1:1" })).error).toBe("forbidden");
    expect((await browser.get("/web/run/ECHO?body=hi")).http.status).toBe(401);
    expect((await browser.request("POST", "/api/mcp", {})).http.status).toBe(401);
  });

  test("ends at sign-out, with time, and when the owner key changes; a forgery starts none", async () => {
    const server = await startServer();
    const start = async () => browserOf(server, await server.request("POST", "/api/session"));
    const status = async (browser) => (await browser.get("/api/vault")).http.status;
    const [signedOut, old] = [await start(), await start()];
    await signedOut.request("DELETE", "/api/session", undefined, { origin: server.url });
    expect([await status(signedOut), await status(old)]).toEqual([401, 200]);
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 8 * 24 * 3600_000 });
    expect(await status(old).finally(() => vi.useRealTimers())).toBe(401);
    const { url } = await server.request("POST", "/api/session/link");
    expect(
      await status(
        clientOf(server.url, { cookie: `grammar_session=${new URL(url).searchParams.get("code")}` }),
      ),
    ).toBe(401);
    if (onWorkerd) {
      // A Worker gets a new key by a deploy.
      await server.close();
      await startServer({
        ...server.storage,
        port: Number(new URL(server.url).port),
        ownerKey: "n".repeat(48),
      });
    } else await server.request("POST", "/api/keys/owner/rotate");
    expect(await status(old)).toBe(401);
  });
});

describe("a URL lane", () => {
  test("calls by GET, is not cached or referred, and keeps its token out of the record", async () => {
    const server = await startServer();
    const { token, id } = await mint(server, "row:ECHO", { ttl: 3600 });
    const query = `body=${encodeURIComponent("a|b & 😀")}&share=${token}`;
    for (const path of [`/web/run/echo?${query}`, `/api/dispatch?invoke=ECHO&${query}`]) {
      const { result, receipt, http } = await server.keyless.get(path);
      expect([result, http.headers.get("cache-control"), http.headers.get("referrer-policy")]).toEqual([
        "a|b & 😀",
        "no-store",
        "no-referrer",
      ]);
      expect((await server.get(`/api/receipts/${receipt}`)).actor).toBe(id);
    }
    expect(await storedText(server.storage)).not.toContain(token);
  });

  test("runs nothing for a HEAD or a prefetch", async () => {
    const [server, upstream] = [await startServer(), await startUpstream()];
    await server.putRow({ key: "PAY", type: "http", target: `POST ${upstream.url}/`, content: block({}) });
    const { token } = await mint(server, "row:PAY", { ttl: 60, uses: 1 });
    for (const path of [`/web/run/PAY?share=${token}`, `/api/dispatch?invoke=PAY&share=${token}`]) {
      await server.keyless.request("HEAD", path);
      await server.keyless.get(path, { "sec-purpose": "prefetch" });
    }
    expect(upstream.requests).toEqual([]);
    expect((await server.keyless.get(`/web/run/PAY?share=${token}`)).ok).toBe(true);
  });

  test("takes only short-lived, sharp, harmless tokens, and never the owner key", async () => {
    const server = await startServer();
    const run = (share, path = "ECHO?body=hi") => server.keyless.get(`/web/run/${path}&share=${share}`);
    for (const [scope, ttl, reason] of [
      ["row:ECHO", undefined, "hour"],
      ["row:ECHO", 3601, "hour"],
      ["read", 60, "broad"],
      ["row:ECHO provider:grammar", 60, "broad"],
      ["rows:ECHO,D1_QUERY", 60, "sensitive"],
    ]) {
      expect(await run((await mint(server, scope, { ttl })).token)).toMatchObject({
        error: "scope_mismatch",
        message: expect.stringContaining(reason),
      });
    }
    expect(await run(server.ownerKey)).toMatchObject({ error: "unauthorized" });
    expect(await server.get("/web/run/ECHO?body=hi")).toMatchObject({ error: "unauthorized" });
    const { token } = await mint(server, "pfx:E", { ttl: 60 });
    for (const path of ["TOKEN_MINT?body=row:ECHO", "DISPATCH_READ?body=TOKEN_MINT|row:ECHO"])
      expect(await run(token, path)).toMatchObject({ error: "scope_mismatch" });
  });
});
