// Every kind of caller, with what the manual says that it may do. Nothing here is read from the server's own rules.

import { consent, logIn, register } from "../grants.js";
import { addMachine } from "../machine.js";
import { cookieOf, linkFor } from "../sessions.js";
import { runSql } from "../sql.js";
import { mint } from "../tokens.js";
import { leaseAs, PASSES } from "../work.js";

const words = (text) => text.trim().split(/\s+/);

/** Written out, so that a new row cannot be handed to every token unnoticed. */
export const WITH_EVERY_TOKEN = words(`DIR_GET DIR_LIST DIR_SEARCH DISPATCH DISPATCH_READ GRAMMAR RECEIPT_GET
  RECEIPT_LIST RECEIPT_READ RECEIPT_REPLAY RECEIPT_VERIFY RECEIPT_WAIT SCRIPT_RUN TOKEN_LIST TOKEN_MINT TOKEN_REVOKE
  TOKEN_SELF TOKEN_UPDATE WORK_BOOTSTRAP`);
const OWNERS_ALONE = words(`DIR_IMPORT_CURL DIR_IMPORT_MCP DIR_IMPORT_OPENAPI DIR_ORIGINS DIR_ORIGIN_DELETE
  DIR_ORIGIN_PUT DIR_ORIGIN_SYNC DIR_SYNC DIR_SYNC_ACCEPT DIR_UPSTREAMS DIR_UPSTREAM_DELETE MACHINE_ADD MACHINE_REMOVE
  NOTIFY_GET NOTIFY_SET OWNER_KEY_ROTATE SCRIPT_SAVE VAULT_DERIVE_KEY VAULT_KEY_ROTATE VAULT_LOGIN VAULT_LOGIN_FINISH
  VAULT_LOGOUT`);
const CRITIQUE = words("BLOCK_COMMENT BLOCK_SUGGEST BLOCK_VERDICT");
const READING =
  words(`ARTICLE_GET ARTICLE_IMAGE_GET ARTICLE_LIST BLOCK_COMMENTS BLOCK_CONSTITUTION BLOCK_GET BLOCK_GRAPH
  BLOCK_HISTORY BLOCK_OWN_PROPOSALS BLOCK_PROPOSAL BLOCK_SEARCH`);
const VISITING = [...READING, ...words("DIR_GET DIR_LIST DIR_SEARCH GRAMMAR RECEIPT_VERIFY WORK_BOOTSTRAP")];
export const WITH_A_SESSION = words(
  "GRANT_ALLOW GRANT_REQUEST SESSION_END SESSION_LINK SESSION_REVOKE SESSION_START",
);
const WITH_A_LEASE = words("AUDIT_LIST WORK_FAIL WORK_GET WORK_HEARTBEAT WORK_RELEASE WORK_SUBMIT");
const VIEWER =
  words(`ARTICLE_GET ARTICLE_IMAGE_GET ARTICLE_LIST AUDIT_LIST AUDIT_NAMES AUDIT_STATS BLOCK_COMMENTS
  BLOCK_GET BLOCK_GRAPH BLOCK_HISTORY BLOCK_SEARCH DIR_BROWSE RECEIPT_CHECK RECEIPT_TREE WORK_GET WORK_LIST`);
const MEMBER =
  words(`ARTICLE_IMAGE_PUT BLOCK_COMMENT BLOCK_CONSTITUTION BLOCK_COPY BLOCK_DELETE BLOCK_EDIT BLOCK_INSERT
  BLOCK_ISOLATE BLOCK_MERGE BLOCK_MOVE BLOCK_PROPOSAL BLOCK_REUSE BLOCK_SPLIT BLOCK_SUGGEST BLOCK_VERDICT ECHO
  REVIEW_ACCEPT REVIEW_INBOX REVIEW_LIST REVIEW_REJECT REVIEW_REPLY REVIEW_RESOLVE TASK_CREATE TASK_RELEASE TASK_RETRY
  TASK_REVISE TASK_SUPERSEDE`);
/** The rows that are doors to others. */
const VIA = words("VIA_AGENT VIA_FLOW VIA_SCRIPT VIA_TOKENS_FLOW DIR_TEST");
/** An agent's or a script's own calls wait in its place. A call with a secret argument or a row's test is refused. */
const NEVER_HELD =
  words(`ROUTER VIA_AGENT VIA_SCRIPT ARTICLE_IMAGE_PUT DIR_TEST WORK_FAIL WORK_HEARTBEAT WORK_RELEASE
  WORK_SUBMIT`);

// Rows whose arguments name something of the owner's or the bystander's, which reaching the row gives no right to.
const OTHERS = words(`DIR_DELETE DIR_PATCH GRANT_RENEW RECEIPT_READ RECEIPT_REPLAY RECEIPT_WAIT SESSION_LINK
  SESSION_REVOKE SESSION_START TASK_RELEASE TASK_RETRY TASK_REVISE TASK_SUPERSEDE TOKEN_REVOKE TOKEN_UPDATE
  WORK_FAIL WORK_HEARTBEAT WORK_RELEASE WORK_SUBMIT`);
const SENSITIVE = words("DIR_GET DIR_TEST DISPATCH DISPATCH_READ RECEIPT_APPROVE RECEIPT_DENY");
const CALLS = words("RECEIPT_CHECK RECEIPT_GET RECEIPT_TREE");
export const KEPT_FROM_TOKENS = [...OTHERS, ...SENSITIVE, ...CALLS];
const PRIVATE_ARTICLE = words(`ARTICLE_DELETE ARTICLE_GET ARTICLE_IMAGE_GET ARTICLE_IMAGE_PUT ARTICLE_IMPORT
  ARTICLE_INVITE ARTICLE_PUT ARTICLE_UPDATE BLOCK_CHANGES BLOCK_COMMENT BLOCK_COMMENTS BLOCK_COPY BLOCK_DELETE
  BLOCK_DELETED BLOCK_EDIT BLOCK_GET BLOCK_GRAPH BLOCK_HISTORY BLOCK_INSERT BLOCK_ISOLATE BLOCK_MERGE BLOCK_MOVE
  BLOCK_RESTORE BLOCK_REUSE BLOCK_SPLIT BLOCK_SUGGEST BLOCK_UNDO BLOCK_VERDICT`);

const among =
  (...lists) =>
  ({ key }) =>
    lists.flat().includes(key);
const isPlain = (row) => !row.sensitive;
const isPlainRead = (row) => isPlain(row) && row.effect === "read";
const either =
  (...tests) =>
  (row) =>
    tests.some((test) => test(row));
const bearer = (token) => ({ token, headers: { authorization: `Bearer ${token}` } });
const browser = (answer) => ({ headers: { cookie: cookieOf(answer), "x-session-proof": answer.proof } });

/**
 * From the narrowest to the widest, since each may change what the next finds. Of each:
 * - `kind` says which doors take its credential;
 * - `reaches` and `asks` say which rows it may call, and which of those wait for approval;
 * - `keptFrom` lists the rows that must still fail, for what their arguments name;
 * - `reads` lists the planted texts that it can see, and `changes` the parts of the state that it may change.
 */
export async function callersOf(server, rows) {
  const dead = (credential) => ({ ...credential, kind: "dead", reaches: () => false });
  const visitor = (credential, reaches = among(VISITING, CRITIQUE)) => ({
    ...credential,
    kind: "visitor",
    reaches,
    keptFrom: PRIVATE_ARTICLE,
  });
  const token = ({ id, token: secret }, reaches, more = {}) => ({
    ...bearer(secret),
    id,
    kind: "token",
    reaches: either(among(WITH_EVERY_TOKEN), reaches),
    keptFrom: KEPT_FROM_TOKENS,
    changes: ["new tokens"],
    ...more,
  });
  const signIn = async (id) => browser(await server.keyless.request("POST", await linkFor(server, id)));
  async function colleague(preset, reach, more = {}) {
    const { id } = await mint(server, preset);
    return {
      ...(await signIn(id)),
      id,
      kind: "session",
      reaches: among(WITH_EVERY_TOKEN, WITH_A_SESSION, VIEWER, reach),
      keptFrom: [...OTHERS, ...SENSITIVE],
      reads: ["article", "task", "name"],
      changes: ["new tokens"],
      ...more,
    };
  }
  async function lease(capabilities) {
    await server.result("TASK_CREATE", { objective: "Do the thing.", acceptance: [PASSES], capabilities });
    const leased = await leaseAs(await mint(server, "row:WORK_LEASE"), { ttl: 3600 });
    return { ...leased, token: leased.lease_token, id: (await leased.client.get("/api/tokens/self")).id };
  }
  const expire = (table, column, id) =>
    runSql(
      server.storage,
      `update ${table} set expires_at = '2020-01-01T00:00:00.000Z' where ${column} = '${id}'`,
    );

  const everyRow = rows.map(({ key }) => `row:${key}`);
  const [revoked, expired] = [await mint(server, everyRow), await mint(server, everyRow)];
  const [orphan, orphanSession] = [await mint(revoked, "act"), await signIn(revoked.id)];
  await server.result("TOKEN_REVOKE", { id: revoked.id });
  await expire("tokens", "id", expired.id);
  const [stale, login] = [
    await logIn(server, { scope: ["act"] }),
    await logIn(server, { scope: ["read", `rows:${VIA}`] }),
  ];
  await expire("access_secrets", "token", stale.id);
  const { form } = await consent(server, (await register(server)).client_id, { scope: ["act"] });
  const [signedOut, owners] = [await signIn(), await signIn()];
  await server.keyless.request("DELETE", "/api/session", undefined, signedOut.headers);
  const spent = await mint(server, "act", { uses: 1 });
  await spent.result("ECHO", "once");
  const [ended, leased] = [await lease(["act"]), await lease(["ECHO", ...VIA])];
  await server.result("TASK_SUPERSEDE", { task_id: ended.task.task_id });
  const reader = await mint(server, `read rows:${VIA}`);

  const [isRead, isLeased] = [either(isPlainRead, among(VIA)), among(VIA, "ECHO", "WORK_GET")];
  const reading = { reads: ["article", "object", "task"] };
  const acting = {
    ...reading,
    changes: ["new tokens", "articles", "objects", "claims", "other tasks", "payments"],
  };
  const underLease = { keptFrom: [...KEPT_FROM_TOKENS, "AUDIT_LIST", "WORK_GET"] };
  const owner = {
    id: "owner",
    keptFrom: words("GRANT_RENEW WORK_FAIL WORK_HEARTBEAT WORK_RELEASE WORK_SUBMIT"),
    reaches: () => true,
    reads: words("article object task name test argument held target vault"),
    changes: "anything",
  };
  const callers = {
    "an unknown token": dead(bearer(`gt_${"a".repeat(43)}`)),
    "a revoked token": dead(bearer(revoked.token)),
    "a revoked token's child": dead(bearer(orphan.token)),
    "an expired token": dead(bearer(expired.token)),
    "an ended lease": dead(bearer(ended.token)),
    "an expired access token": dead(bearer(stale.access_token)),
    "a refresh token": dead(bearer(login.refresh_token)),
    "a login's code": dead(bearer(form.code)),
    "a machine's token": dead(bearer(await addMachine(server))),
    "the code of the owner's link": dead(bearer((await linkFor(server)).split("=")[1])),
    "no credential": visitor({ headers: {} }),
    "a session that has signed out": visitor(signedOut),
    "a revoked token's session": visitor(orphanSession),
    "the owner's cookie alone": visitor({ headers: { cookie: owners.headers.cookie } }, among(VISITING)),
    "an invitation": token(await server.result("ARTICLE_INVITE", { slug: "guide" }), undefined, {
      reaches: among(READING, CRITIQUE, "BLOCK_INVITATION"),
      keptFrom: PRIVATE_ARTICLE,
      fitsUrl: true,
      changes: [],
    }),
    "a spent token": token(spent, undefined, {
      reaches: ({ key }) => WITH_EVERY_TOKEN.includes(key) && key !== "SCRIPT_RUN",
      keptFrom: [...KEPT_FROM_TOKENS, "TOKEN_MINT"],
      isSpent: true,
      changes: [],
    }),
    "a token for one article": token(
      await mint(server, `pfx:ARTICLE_ pfx:BLOCK_ rows:${VIA} article:guide`, { ttl: 3600 }),
      either(({ key }) => /^(?:ARTICLE|BLOCK)_/.test(key), among(VIA)),
      { keptFrom: [...KEPT_FROM_TOKENS, ...PRIVATE_ARTICLE], fitsUrl: true },
    ),
    "a lease": token(leased, either(isLeased, among(WITH_A_LEASE)), { ...underLease, fitsUrl: true }),
    "a lease's child": token(await mint(leased.client, "act"), isLeased, underLease),
    "a read token": token(reader, isRead, reading),
    "a read token's child that asks for act": token(await mint(reader, "act"), isRead, reading),
    "an access token": token({ id: login.id, token: login.access_token }, isRead, reading),
    "a viewer": await colleague("viewer", []),
    "an approver": await colleague("approver", ["RECEIPT_APPROVE", "RECEIPT_DENY"]),
    "a member": await colleague("member", MEMBER, { changes: ["new tokens", "articles", "other tasks"] }),
    "a token whose writes wait": token(await mint(server, "act", { approve: "write" }), isPlain, {
      ...acting,
      asks: ({ key, effect }) => effect !== "read" && ![...WITH_EVERY_TOKEN, ...NEVER_HELD].includes(key),
      keptFrom: [...KEPT_FROM_TOKENS, "ARTICLE_IMAGE_PUT"],
      waits: true,
    }),
    "an act token with exceptions": token(
      await mint(server, "act except:pfx:OBJECT_ except:rows:PAY,TOKEN_MINT"),
      undefined,
      {
        reaches: (row) => isPlain(row) && !/^(?:OBJECT_.*|PAY|TOKEN_MINT)$/.test(row.key),
        reads: ["article", "task"],
        changes: ["new tokens", "articles", "claims", "other tasks"],
      },
    ),
    "an act token": token(await mint(server, "act"), isPlain, acting),
    "a token that names every row": token(
      await mint(server, everyRow),
      ({ key }) => !OWNERS_ALONE.includes(key),
      {
        keptFrom: OTHERS,
        reads: words("article object task name held target vault"),
        changes: [...acting.changes, "rows", "secrets", "held calls", "wires"],
      },
    ),
    "the owner's session": { ...owners, ...owner, kind: "session" },
    "the owner": { headers: { "x-terminal-key": server.ownerKey }, ...owner, kind: "owner" },
  };
  const defaults = { asks: () => false, keptFrom: [], reads: [], changes: [] };
  return Object.entries(callers).map(([name, caller]) => ({ name, ...defaults, ...caller }));
}

/** What must become of a caller's call of a row: `refused`, `held`, `kept out` or `admitted`. */
export function verdictFor(caller, row) {
  if (!caller.reaches(row)) return "refused";
  if (caller.asks(row)) return "held";
  return caller.keptFrom.includes(row.key) ? "kept out" : "admitted";
}
