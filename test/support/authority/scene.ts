// What the owner and a bystander have on the server, and for each row and form valid input that aims at it.
import { snapshotOf } from "../../../src/features/directory/pages/draft.js";
import { exampleArguments } from "../../../src/features/directory/pages/try.js";
import { logIn, loginRequest, register } from "../grants.js";
import { block } from "../server.js";
import { cookieOf, linkFor } from "../sessions.js";
import { mint } from "../tokens.js";

/** Texts that are planted, and that no request holds. */
export const PRIVATE = {
  article: "private-paragraph",
  object: "private-object",
  task: "private-goal",
  name: "private-bystander",
  test: "private-answer",
  argument: "private-argument",
  held: "private-amount",
  target: "private-target",
  vault: "PRIVATE_VAULT_NAME",
  secret: "private-value-of-a-secret",
};

const PASSES = [{ call: "ECHO", args: ["fine"] }];
const IMAGE = { path: "dot.gif", base64: "R0lGODlhAQABAAAAACw=" };
const pin = ({ block_id, content_hash }) => ({ block_id, expected_hash: content_hash });

/** Each thing is planted when it is first asked for, under a name that no other scene has. */
export function sceneOn({ server, api, mcp, nextName }) {
  const name = nextName();
  const upper = name.toUpperCase();
  const plain = { type: "http", target: `GET ${api.url}/plain`, content: block({}) };
  const description = JSON.stringify({
    openapi: "3.0.0",
    info: { title: "Shop", version: "1" },
    servers: [{ url: api.url }],
    paths: { "/items": { get: { operationId: "items", summary: "List the items.", responses: {} } } },
  });
  const plants = {
    async article() {
      const markdown = `An old text.\n\nFirst. The ${PRIVATE.article}.\n\nA last one.\n\n![A dot](dot.gif)\n`;
      await server.result("ARTICLE_PUT", { slug: name, title: "Plan", markdown, public: false });
      const { blocks } = await server.result("BLOCK_GRAPH", { slug: name });
      await server.result("ARTICLE_IMAGE_PUT", { slug: name, ...IMAGE });
      await server.result("BLOCK_EDIT", { ...pin(blocks[0]), content: `Opening. A ${PRIVATE.article}.` });
      const graph = await server.result("BLOCK_GRAPH", { slug: name });
      const { body_hash } = await server.result("ARTICLE_GET", { slug: name });
      const { changes } = await server.result("BLOCK_CHANGES", { slug: name });
      const [first, next] = graph.blocks;
      return { slug: name, body_hash, change: changes[0].change, pin: pin(first), next };
    },
    async proposal() {
      const { pin } = await scene.article;
      const payload = { content: `Better, the ${PRIVATE.article}.` };
      const args = { article_slug: name, ...pin, kind: "edit", payload };
      const { result, receipt } = await server.dispatch({ key: "BLOCK_SUGGEST", args });
      return { id: result.id, receipt };
    },
    async comment() {
      const { pin } = await scene.article;
      return server.result("BLOCK_COMMENT", { ...pin, body: `On the ${PRIVATE.article}.` });
    },
    async object() {
      const path = `db:${name}`;
      const first = await server.result("OBJECT_MUTATE", [path, "new", `An old ${PRIVATE.object}`]);
      const { current_hash } = await server.result("OBJECT_MUTATE", [
        path,
        first.current_hash,
        `The ${PRIVATE.object}`,
      ]);
      return { path, current_hash };
    },
    async row() {
      const { key, hash } = await server.putRow({ key: `${upper}_ROW`, ...plain });
      return { key, expected_hash: hash };
    },
    async secret() {
      await server.setSecret(upper, PRIVATE.secret);
      return (await server.result("VAULT_LIST", { name: upper })).secrets[0];
    },
    async origin() {
      const provider = `${name}api`;
      const origin = { provider, source: `openapi:${provider}:Shop` };
      await server.result("DIR_IMPORT_OPENAPI", { provider, text: description });
      await server.result("DIR_ORIGIN_PUT", { ...origin, locations: [`${api.url}/openapi.json`] });
      return origin;
    },
    async upstream() {
      await server.result("DIR_IMPORT_MCP", { name: `${name}mcp`, server: mcp });
      const [{ hash }] = (await server.result("DIR_UPSTREAMS", { name: `${name}mcp` })).upstreams;
      return { name: `${name}mcp`, expected_hash: hash };
    },
    async machine() {
      await server.result("MACHINE_ADD", { name });
      return (await server.result("MACHINE_LIST", {})).machines.find((one) => one.name === name);
    },
    receipt: async () => (await server.dispatch({ key: "ECHO", body: PRIVATE.argument })).receipt,
    async script() {
      const code = 'return await call("ECHO", ["hi"])';
      return (await server.dispatch({ key: "SCRIPT_RUN", args: { code } })).receipt;
    },
    bystander: () =>
      mint(server, "rows:WIRE,WORK_LEASE", { name: `${PRIVATE.name} ${name}`, approve: "row:WIRE" }),
    held: async () => (await (await scene.bystander).dispatch({ key: "WIRE", body: PRIVATE.held })).receipt,
    /** The owner's, leased by the bystander. */
    async task() {
      const hidden = {
        call: "ECHO",
        args: ["$evidence.word"],
        expect: `contains "${PRIVATE.test}"`,
        hidden: true,
      };
      await server.result("TASK_CREATE", {
        task_id: name,
        objective: PRIVATE.task,
        acceptance: [hidden],
        priority: 1,
      });
      const worker = await scene.bystander;
      while ((await worker.result("WORK_LEASE", { ttl: 3600 })).task.task_id !== name);
      return (await server.result("WORK_GET", { task_id: name })).task;
    },
    async otherLease() {
      await server.result("TASK_CREATE", { objective: "Another.", acceptance: PASSES });
      return (await (await scene.bystander).result("WORK_LEASE", { ttl: 3600 })).lease_token;
    },
    link: async () => (await linkFor(server)).split("=")[1],
    async cookie() {
      const link = await linkFor(server, (await scene.bystander).id);
      return cookieOf(await server.keyless.request("POST", link)).split("=")[1];
    },
    login: () => logIn(server),
    request: async () => loginRequest((await register(server)).client_id).request,
  };
  const planted = {};
  const scene = { name, upper, plain, description, api, mcp, server };
  for (const [thing, plant] of Object.entries(plants))
    Object.defineProperty(scene, thing, { get: () => (planted[thing] ??= plant()) });
  return scene;
}

/** Input made from one thing of the scene. */
const from =
  (thing, make = (made) => made) =>
  async (scene) =>
    make(await scene[thing], scene);
const each = (keys, make) => Object.fromEntries(keys.split(/\s+/).map((key) => [key, make]));
const inArticle = (more = () => ({})) =>
  from("article", (article) => ({ slug: article.slug, ...article.pin, ...more(article) }));
const onBlock = (more) => from("article", ({ pin }) => ({ block_id: pin.block_id, ...more }));
const onTask = (more) => from("task", ({ task_id }) => ({ task_id, ...more }));
/** Whoever has a task's own lease may work on it, so this gives another task's. */
const underOtherLease = (more) => async (scene) => ({
  ...(await onTask(more)(scene)),
  lease_token: await scene.otherLease,
});
const newTask = { objective: "Do the thing.", acceptance: PASSES };
const loginAt = ({ upper, api }) => ({
  name: `${upper}_LOGIN`,
  token_url: `${api.url}/token`,
  client_id: "client",
  client_secret: "a-client's-secret",
  client_credentials: true,
  hosts: ["127.0.0.1"],
});

const ARGUMENTS = {
  ...each(
    "ARTICLE_GET ARTICLE_INVITE BLOCK_CHANGES BLOCK_DELETED BLOCK_GRAPH",
    from("article", ({ slug }) => ({ slug })),
  ),
  ...each("BLOCK_COPY BLOCK_DELETE", inArticle()),
  ...each("BLOCK_COMMENTS BLOCK_GET BLOCK_HISTORY", onBlock()),
  ARTICLE_DELETE: from("article", ({ slug, body_hash }) => ({ slug, expected_hash: body_hash })),
  ARTICLE_IMAGE_GET: from("article", ({ slug }) => ({ slug, path: IMAGE.path })),
  ARTICLE_IMAGE_PUT: from("article", ({ slug }) => ({ slug, ...IMAGE, path: "other.gif" })),
  ARTICLE_IMPORT: from("article", ({ slug }) => ({ slug, markdown: "Replaced.", overwrite: true })),
  ARTICLE_PUT: from("article", ({ slug, body_hash }) => ({
    slug,
    markdown: "Replaced.",
    expected_hash: body_hash,
  })),
  ARTICLE_UPDATE: from("article", ({ slug, body_hash }) => ({
    slug,
    public: true,
    expected_hash: body_hash,
  })),
  BLOCK_COMMENT: onBlock({ body: "A remark." }),
  BLOCK_VERDICT: onBlock({ verdict: "positive" }),
  BLOCK_EDIT: inArticle(() => ({ content: "Edited." })),
  BLOCK_INSERT: from("article", ({ slug }) => ({ slug, position: 1, content: "Inserted." })),
  BLOCK_ISOLATE: inArticle(() => ({ selected_text: "Opening." })),
  BLOCK_MERGE: inArticle(({ next }) => ({ next_hash: next.content_hash })),
  BLOCK_MOVE: inArticle(() => ({ to_position: 2 })),
  BLOCK_PROPOSAL: from("proposal", ({ receipt }) => ({ receipt })),
  BLOCK_RESTORE: inArticle(() => ({ version: 1 })),
  BLOCK_REUSE: inArticle(() => ({ slug: "guide", position: 1, publish: true })),
  BLOCK_SEARCH: () => ({ q: "paragraph" }),
  BLOCK_SPLIT: inArticle(() => ({ split_at: 8 })),
  BLOCK_SUGGEST: from("article", ({ slug, pin }) => ({ article_slug: slug, ...pin, kind: "delete" })),
  BLOCK_UNDO: from("article", ({ slug, change }) => ({ slug, change })),
  ...each(
    "REVIEW_ACCEPT REVIEW_REJECT",
    from("proposal", ({ id }) => ({ id })),
  ),
  ...each(
    "REVIEW_HIDE REVIEW_RESOLVE",
    from("comment", ({ id }) => ({ id })),
  ),
  REVIEW_REPLY: from("comment", ({ id }) => ({ id, body: "Thanks." })),
  REVIEW_PASTE: from("article", ({ slug, pin }) => ({
    slug,
    actor: "a model",
    text: `[BLOCK_COMMENT]${pin.block_id}|Pasted.[/BLOCK_COMMENT]`,
  })),

  ...each(
    "OBJECT_READ OBJECT_HISTORY",
    from("object", ({ path }) => ({ path })),
  ),
  OBJECT_LIST: () => ({}),
  OBJECT_DELETE: from("object"),
  OBJECT_MUTATE: from("object", (object) => ({ ...object, content: "Replaced." })),
  OBJECT_PATCH: from("object", (object) => ({ ...object, find: "The", replace: "A" })),
  FILE_CLAIM: from("object", ({ path }) => ({ op: "claim", path, holder: "someone" })),

  DIR_GET: () => ({ key: "WIRE" }),
  DIR_TEST: () => ({ key: "WIRE", args: ["1"], force: true }),
  DISPATCH: () => ({ key: "WIRE", args: { sum: "1" } }),
  DISPATCH_READ: () => ({ key: "VAULT_LIST" }),
  DIR_PUT: ({ upper, plain }) => ({ key: `${upper}_PUT`, ...plain }),
  DIR_IMPORT: ({ upper, plain }) => ({ rows: [{ key: `${upper}_IMPORTED`, ...plain }] }),
  DIR_MERGE: ({ upper, plain }) => ({ source: upper, rows: [{ key: `${upper}_MERGED`, ...plain }] }),
  DIR_PATCH: from("row", (row) => ({ ...row, enabled: false })),
  DIR_DELETE: from("row"),
  DIR_IMPORT_CURL: ({ upper, api }) => ({ key: `${upper}_CURL`, command: `curl ${api.url}/plain` }),
  DIR_IMPORT_MCP: ({ name, mcp }) => ({ name: `${name}new`, server: mcp }),
  DIR_IMPORT_OPENAPI: ({ name, description }) => ({ provider: `${name}shop`, text: description }),
  DIR_ORIGIN_PUT: from("origin", (origin, { api }) => ({
    ...origin,
    locations: [`${api.url}/openapi.json`],
  })),
  DIR_ORIGIN_SYNC: from("origin", ({ source }, { description }) => ({ source, text: description })),
  DIR_ORIGIN_DELETE: from("origin"),
  ...each("DIR_SYNC DIR_SYNC_ACCEPT", from("upstream")),
  DIR_UPSTREAM_DELETE: from("upstream", ({ name }) => ({ name })),
  HTTP_FETCH: ({ api }) => ({ url: `${api.url}/plain` }),
  SCRIPT_RUN: () => ({ code: "return 1" }),
  NOTIFY_SET: () => ({ row: "off" }),
  SCRIPT_SAVE: from("script", (receipt, { upper }) => ({ receipt, key: `${upper}_SAVED`, what: "Say hi." })),

  ...each(
    "RECEIPT_GET RECEIPT_CHECK RECEIPT_REPLAY RECEIPT_TREE RECEIPT_VERIFY",
    from("receipt", (id) => ({ id })),
  ),
  ...each(
    "RECEIPT_READ RECEIPT_WAIT",
    from("receipt", (receipt) => ({ receipt })),
  ),
  ...each(
    "RECEIPT_APPROVE RECEIPT_DENY",
    from("held", (id) => ({ id })),
  ),
  AUDIT_NAMES: from("bystander", ({ id }) => ({ ids: [id] })),

  TOKEN_MINT: () => ({ scope: "act" }),
  TOKEN_UPDATE: from("bystander", ({ id }) => ({ id, add: "read" })),
  TOKEN_REVOKE: from("bystander", ({ id }) => ({ id })),
  SESSION_START: from("link", (code) => ({ code })),
  SESSION_END: from("cookie", (session) => ({ session })),
  SESSION_REVOKE: from("bystander", ({ id }) => ({ token: id })),
  GRANT_REQUEST: from("request", (request) => ({ request })),
  GRANT_ALLOW: from("request", (request) => ({ request, scope: ["act"] })),
  GRANT_RENEW: from("login", ({ refresh_token }) => ({ secret: refresh_token })),
  MACHINE_ADD: ({ name }) => ({ name: `${name}-new` }),
  MACHINE_REMOVE: from("machine", ({ name }) => ({ name })),

  VAULT_SET: from("secret", ({ name }) => ({ name, value: "a-replacing-value" })),
  VAULT_DELETE: from("secret", ({ name }) => ({ name })),
  VAULT_LOGIN: loginAt,
  async VAULT_LOGOUT(scene) {
    const name = `${scene.upper}_ENDED`;
    await scene.server.result("VAULT_LOGIN", { ...loginAt(scene), name });
    return { name };
  },

  TASK_CREATE: () => newTask,
  TASK_IMPORT: () => ({ tasks: [newTask] }),
  ...each("TASK_RELEASE TASK_RETRY TASK_SUPERSEDE WORK_GET", onTask()),
  ...each("WORK_HEARTBEAT WORK_RELEASE", underOtherLease()),
  TASK_REVISE: onTask({ acceptance: PASSES }),
  WORK_FAIL: underOtherLease({ failure_class: "error", layer: "build", invariant: "it builds" }),
  WORK_SUBMIT: underOtherLease({ evidence: { word: "guess" } }),
  WORK_LIST: () => ({}),
};

/** A row that is not listed gets its own example. */
export const argumentsFor = async (row, scene) => ARGUMENTS[row.key]?.(scene) ?? exampleArguments(row);

const guarded = from("task", ({ task_id, state_hash, hash }) => ({
  task_id,
  state_hash,
  hash,
  from: task_id,
}));
const taskForm = { objective: "Do the thing.", "kind-0": "call", "call-0": "ECHO", "args-0": "fine" };
const given = (fields) => () => fields;

/** Each form's action: the row that it exists to call, and the fields that it has beside that row's arguments. */
export const ACTIONS = {
  "chain-verify": ["AUDIT_VERIFY"],
  "first-call": ["ECHO"],
  "rows-change": [
    "DIR_PATCH",
    from("row", (row) => ({ row: `${row.key} ${row.expected_hash}`, choice: "disable" })),
  ],
  "row-try": ["WIRE", given({ key: "WIRE", effect: "write", "arg:sum": "1" })],
  "row-test": ["DIR_TEST"],
  "row-create": ["DIR_PUT"],
  "row-save": [
    "DIR_PATCH",
    from("row", async ({ key, expected_hash }, { server }) => ({
      base: snapshotOf(await server.result("DIR_GET", { key }), expected_hash),
    })),
  ],
  "row-delete": ["DIR_DELETE", from("row", ({ expected_hash: hash }) => ({ hash }))],
  "import-openapi": ["DIR_IMPORT_OPENAPI"],
  "import-curl": ["DIR_IMPORT_CURL"],
  "import-mcp": ["DIR_IMPORT_MCP", ({ mcp }) => ({ address: mcp.url })],
  "upstreams-sync": ["DIR_SYNC"],
  "upstream-sync": ["DIR_SYNC"],
  "upstream-pin": ["DIR_SYNC", given({ pin: "true" })],
  "upstream-confine": ["DIR_SYNC", given({ confined: "false" })],
  "upstream-move": ["DIR_SYNC"],
  "upstream-accept": ["DIR_SYNC_ACCEPT"],
  "upstream-remove": ["DIR_UPSTREAM_DELETE"],
  "description-sync": ["DIR_ORIGIN_SYNC", ({ description }) => ({ file: description })],
  "description-remove": ["DIR_ORIGIN_DELETE"],
  "receipt-replay": ["RECEIPT_REPLAY"],
  "receipt-repair": ["WIRE", from("receipt", (id) => ({ id, key: "WIRE", body: "1" }))],
  "receipt-verify": ["RECEIPT_CHECK"],
  "receipt-decide": ["RECEIPT_APPROVE", given({ choice: "approve" })],
  "script-save": ["SCRIPT_SAVE", from("script", (id) => ({ id }))],
  "object-save": ["OBJECT_MUTATE"],
  "object-restore": ["OBJECT_MUTATE", given({ version: "1" })],
  "object-delete": ["OBJECT_DELETE"],
  "article-create": ["ARTICLE_PUT", ({ name }) => ({ slug: `${name}-new`, title: "New" })],
  "article-rename": ["ARTICLE_UPDATE", given({ title: "Renamed", expected_title: "Plan" })],
  "article-publish": ["ARTICLE_UPDATE"],
  "article-withdraw": ["ARTICLE_UPDATE"],
  "article-delete": ["ARTICLE_DELETE"],
  "article-invite": ["ARTICLE_INVITE"],
  "article-paste": ["REVIEW_PASTE"],
  "article-save": ["ARTICLE_PUT", given({ content: "Replaced." })],
  "article-image": ["ARTICLE_IMAGE_PUT", given({ name: "other.gif" })],
  "invitation-revoke": ["TOKEN_REVOKE"],
  "inbox-review": ["REVIEW_REJECT", given({ choice: "reject" })],
  "block-put-back": ["BLOCK_REUSE"],
  "block-edit": ["BLOCK_EDIT"],
  "block-split": ["BLOCK_SPLIT", given({ start: "8", end: "8" })],
  "block-isolate": ["BLOCK_ISOLATE", given({ start: "0", end: "8" })],
  "block-merge": ["BLOCK_MERGE"],
  "block-copy": ["BLOCK_COPY"],
  "block-insert": ["BLOCK_INSERT", given({ place: "end" })],
  "block-reuse": [
    "BLOCK_REUSE",
    from("article", ({ next }) => ({
      chosen: `${next.block_id} ${next.content_hash}`,
      place: "end",
      block_id: [],
    })),
  ],
  "block-move": ["BLOCK_MOVE", given({ place: "end" })],
  "block-delete": ["BLOCK_DELETE"],
  "block-suggest": ["BLOCK_SUGGEST", ({ name }) => ({ slug: name })],
  "block-comment": ["BLOCK_COMMENT", inArticle(({ slug }) => ({ article_slug: slug }))],
  "block-vote": ["BLOCK_VERDICT", inArticle(({ slug }) => ({ article_slug: slug }))],
  "block-restore": ["BLOCK_RESTORE"],
  "block-undo": ["BLOCK_UNDO"],
  "token-mint": ["TOKEN_MINT"],
  "token-edit": [
    "TOKEN_UPDATE",
    from("bystander", async ({ id }, { server }) => {
      const [{ terms_hash }] = (await server.result("TOKEN_LIST", { ids: [id] })).tokens;
      return { terms_hash, scope: "read" };
    }),
  ],
  "token-preview": ["TOKEN_PREVIEW"],
  "token-invite": ["TOKEN_MINT", given({ name: "A friend", scope: "act" })],
  "token-link": ["SESSION_LINK", from("bystander", ({ id }) => ({ token: id }))],
  "token-sign-out": ["SESSION_REVOKE"],
  "token-revoke": ["TOKEN_REVOKE"],
  "grant-allow": ["GRANT_ALLOW", given({ reach: "read" })],
  "grant-preview": ["GRANT_REQUEST", given({ reach: "read" })],
  "vault-set": ["VAULT_SET", given({ hosts: "127.0.0.1" })],
  "vault-delete": ["VAULT_DELETE", from("secret", ({ updated_at }) => ({ updated_at }))],
  "vault-login": ["VAULT_LOGIN", given({ hosts: "127.0.0.1" })],
  "vault-login-finish": ["VAULT_LOGIN_FINISH"],
  "vault-logout": ["VAULT_LOGOUT"],
  "task-create": ["TASK_CREATE", given(taskForm)],
  "task-import": ["TASK_IMPORT", given({ text: [JSON.stringify([newTask])] })],
  "task-revise": ["TASK_REVISE", async (scene) => ({ ...(await guarded(scene)), ...taskForm })],
  "task-retry": ["TASK_RETRY", guarded],
  "task-release": ["TASK_RELEASE", guarded],
  "task-recheck": ["TASK_RECHECK"],
  "task-supersede": ["TASK_SUPERSEDE", guarded],
  "task-replace": ["TASK_CREATE", async (scene) => ({ ...(await guarded(scene)), ...taskForm, task_id: [] })],
  "machine-add": ["MACHINE_ADD"],
  "machine-remove": ["MACHINE_REMOVE", from("machine", ({ id }) => ({ id }))],
  "machine-move": ["DIR_PATCH", from("machine", ({ name }) => ({ key: "LOCAL_EXEC", machine: name }))],
};

/** A page's address, with the scene's things in its path and query. */
export async function addressOf(route, scene) {
  const ids = {
    receipts: await scene.receipt,
    tokens: (await scene.bystander).id,
    work: (await scene.task).task_id,
    suggestions: (await scene.proposal).id,
  };
  const values = {
    key: "WIRE",
    slug: scene.name,
    block: (await scene.article).pin.block_id,
    path: IMAGE.path,
    name: (await scene.upstream).name,
    id: ids[route.split("/").find((part) => part in ids)],
  };
  const path = route.replace(/:(\w+)/g, (_, name) => values[name]);
  if (route.includes("/objects/")) return `${path}?path=${(await scene.object).path}&version=2`;
  if (route.endsWith("/reusable")) return `${path}?q=paragraph`;
  if (route.endsWith("/description")) return `${path}?${new URLSearchParams(await scene.origin)}`;
  return route === "/oauth/authorize" ? `${path}?${await scene.request}` : path;
}
