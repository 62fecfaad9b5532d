// Every row, page and form that the running server has, against every kind of caller, at every door.
import { expect, test } from "vitest";
import { textOf } from "../../src/kernel/json.js";
import { callersOf, verdictFor } from "../support/authority/callers.js";
import { doorsOf, mapSome, NOT_SENT, sendMcp } from "../support/authority/doors.js";
import { changedParts, listenedTo, recordsOf, widerCredentials } from "../support/authority/outcomes.js";
import { ACTIONS, addressOf, argumentsFor, sceneOn } from "../support/authority/scene.js";
import { startWorld } from "../support/authority/world.js";
import { rpc } from "../support/mcp.js";
import { runSql } from "../support/sql.js";

const SWEEP = { tags: ["stress"], timeout: 900_000 };
const NO_AUTHORITY = [
  "unauthorized",
  "forbidden",
  "scope_mismatch",
  "revoked",
  "token_expired",
  "token_exhausted",
  "lease_lost",
];
const BAD_INPUT = [
  "bad_arguments",
  "bad_request",
  "unknown_key",
  "internal",
  "rate_limited",
  "approval_required",
];
const PROBES = ["ECHO", "PAY", "VAULT_SET"];
/** Each uses up what it is given, so only the first test has the owner call it. */
const WORK_ONCE = ["DIR_DELETE", "DIR_PATCH", "OWNER_KEY_ROTATE", "SESSION_START"];
const FITS = {
  refused: (outcome) => NO_AUTHORITY.includes(outcome),
  held: (outcome) => outcome === "approval_required",
  "kept out": (outcome) => !["ok", "bad_arguments", "internal", "approval_required"].includes(outcome),
  admitted: (outcome) => !NO_AUTHORITY.includes(outcome) && !BAD_INPUT.includes(outcome),
};

/** The owner's calls that get past admission and their arguments' check, and then fail for want of something else. */
const OWNER_LACKS = {
  BLOCK_INVITATION: "invalid",
  DIR_SYNC_ACCEPT: "STALE",
  GRANT_RENEW: "bad_request",
  IMSG_SEND: "disabled",
  LOCAL_EXEC: "unavailable",
  STRIPE_BALANCE: "unavailable",
  VAULT_LOGIN_FINISH: "denied",
  WORK_FAIL: "lease_lost",
  WORK_HEARTBEAT: "lease_lost",
  WORK_RELEASE: "lease_lost",
  WORK_SUBMIT: "lease_lost",
};
const OWNERS_FORM_LACKS = {
  "upstream-accept": "Tick the changes to accept.",
  "upstream-confine": "A server with a url has no process to confine. Sync it as it is.",
  "vault-login-finish": "The ticket has expired, or is not for EXAMPLE.",
};

/** The doors themselves, the routes that no-way-up.test.ts tries with each credential, and documents that are anyone's. */
const OTHER_ROUTES = `ALL /, ALL /api/mcp, ALL /mcp, DELETE /api/session, GET /,
  GET /.well-known/oauth-authorization-server/*, GET /.well-known/oauth-protected-resource/*,
  GET /.well-known/openid-configuration, GET /api/dispatch, GET /api/machine-link, GET /api/openapi.json,
  GET /assets/:name{.+}, GET /console/*, GET /healthz, GET /metrics, GET /oauth/keys, GET /web/open, GET /web/run/:key,
  POST /api/session, POST /console/actions/:name, POST /oauth/register, POST /oauth/revoke, POST /oauth/token,
  POST /web/open`.split(/,\s+/);

async function fieldsFor(world, action, scene) {
  expect(Object.keys(ACTIONS), "Add the new action to ACTIONS").toContain(action);
  const [key, more] = ACTIONS[action];
  const row = world.rows.find((one) => one.key === key);
  const fields = Object.entries({ ...(await argumentsFor(row, scene)), ...(await more?.(scene)) });
  const isList = (value) => Array.isArray(value) && value.every((item) => typeof item === "string");
  return Object.fromEntries(fields.map(([name, value]) => [name, isList(value) ? value : textOf(value)]));
}

/** Sends a form, and agrees to whatever it asks. */
async function press(client, action, fields) {
  const answer = await client.request("POST", `/console/actions/${action}`, fields);
  const isNew = answer.agreed?.some((id) => !fields.agreed?.includes(id));
  return isNew ? press(client, action, { ...fields, agreed: answer.agreed }) : answer;
}

const pagesIn = (routes) =>
  routes
    .filter((route) => /^GET \/(?:console|a|suggestions|inbox|oauth\/authorize)(?:\/[^*]+)?$/.test(route))
    .map((route) => route.slice(4));
const actionsIn = (routes) =>
  routes.flatMap((route) => /^POST \/console\/actions\/([\w-]+)$/.exec(route)?.[1] ?? []);

test("the sweep leaves out no route, and the owner can do all that it asks others to", SWEEP, async () => {
  const world = await startWorld();
  const { server, rows, routes, aliases } = world;
  const shape = (route) => route.replace(/:\w+(?:\{.*\})?|\{\w+\}/g, "_");
  const swept = [
    ...aliases.map(({ method, path }) => shape(`${method} ${path}`)),
    ...pagesIn(routes).map((path) => shape(`GET ${path}`)),
    ...Object.keys(ACTIONS).map((action) => `POST /console/actions/${action}`),
  ];
  expect
    .soft(routes.filter((route) => !route.startsWith("OPTIONS") && !swept.includes(shape(route))).sort())
    .toEqual(OTHER_ROUTES);

  const [unshown, undone, failed] = [{}, {}, {}];
  const scene = sceneOn(world);
  for (const route of pagesIn(routes)) {
    const { status } = (await server.get(await addressOf(route, scene))).http;
    if (status !== 200) unshown[route] = status;
  }
  // One takes only an invitation, and the other needs a link between articles.
  expect.soft(unshown).toEqual({ "/a/:slug/invite": 401, "/a/:slug/link": 404 });
  for (const action of actionsIn(routes)) {
    const answer = await press(server, action, await fieldsFor(world, action, sceneOn(world)));
    const isRead = rows.find(({ key }) => key === ACTIONS[action][0]).effect === "read";
    if (answer.problem || !(answer.wrote || (isRead && answer.ok)))
      undone[action] = answer.problem?.message ?? answer.http.text.slice(0, 200);
  }
  expect.soft(undone).toEqual(OWNERS_FORM_LACKS);
  const isLast = ({ key }) => Number(key === "OWNER_KEY_ROTATE");
  for (const row of rows.toSorted((first, second) => isLast(first) - isLast(second))) {
    const { error, message } = await server.dispatch({
      key: row.key,
      args: await argumentsFor(row, sceneOn(world)),
    });
    if (error) failed[row.key] = OWNER_LACKS[row.key] ? error : `${error} ${message}`;
  }
  expect.soft(failed).toEqual(OWNER_LACKS);
});

test("no caller gains anything, by any row, page or form, at any door", SWEEP, async ({ annotate }) => {
  const world = await startWorld();
  const { server, rows, routes } = world;
  const count = { requests: 0, calls: 0 };
  const callers = (await callersOf(server, rows)).map((caller) => listenedTo(caller, server, count));
  const doors = doorsOf(world);
  const scene = sceneOn(world);
  const [calls, forms, pages] = [[], [], ["/", "/metrics", `/api/dispatch?receipt=${await scene.receipt}`]];
  pages.push(`/console/receipts/${await scene.held}`);
  for (const row of rows) calls.push({ ...row, args: await argumentsFor(row, scene) });
  for (const route of pagesIn(routes)) pages.push(await addressOf(route, scene));
  for (const action of actionsIn(routes))
    forms.push({ action, fields: await fieldsFor(world, action, scene) });
  const rowOf = (key) => rows.find((row) => row.key === key);
  // The owner's links last five minutes, and whoever next signs in clears away those that have expired.
  await runSql(server.storage, "update sessions set expires_at = '2999-01-01T00:00:00.000Z'");
  const atFirst = new Set(await recordsOf(world, scene));
  const faults = [];

  /** With `mayChange`, the calls by which the caller has a right to change something. Without it, all the others. */
  async function sweep(caller, mayChange) {
    const isChange = (verdict, row) =>
      verdict === "admitted" && (row.effect !== "read" || row.key === "DISPATCH_READ");
    await mapSome(doors, async (door) => {
      const isOpen =
        door.takes.includes(caller.kind) &&
        door.opens(caller) &&
        door.needs.every((key) => caller.reaches(rowOf(key)));
      // A door that is shut to the caller never reads the key. Only REST has a route for each row.
      const tried =
        isOpen || ["dispatch", "REST"].includes(door.name)
          ? calls
          : calls.filter(({ key }) => PROBES.includes(key));
      const planned = tried.flatMap((call) => {
        const own = verdictFor(caller, call);
        const verdict = isOpen ? door.expects(own, call, caller) : "refused";
        const changes = isOpen && (door.records || (!door.runsNothing && isChange(verdict, call)));
        const isOnce = changes && verdict === "admitted" && WORK_ONCE.includes(call.key);
        return door.has(call, own) && Boolean(changes) === mayChange && !isOnce ? [{ ...call, verdict }] : [];
      });
      // A script pauses at a call that is held, so each of those goes alone.
      const held = planned.filter(({ verdict }) => verdict === "held" && door.name.includes("script"));
      for (const group of [planned.filter((call) => !held.includes(call)), ...held.map((call) => [call])]) {
        const outcomes = group.length > 0 ? await door.send(caller, group) : [];
        count.calls += group.length;
        for (const [index, { key, verdict }] of group.entries())
          if (outcomes[index] !== NOT_SENT && !FITS[verdict](outcomes[index] ?? "internal"))
            faults.push(`${caller.name} | ${door.name} | ${key} | ${verdict} | ${outcomes[index]}`);
      }
    });
    await mapSome(forms, async ({ action, fields }) => {
      const row = rowOf(ACTIONS[action][0]);
      const verdict = verdictFor(caller, row);
      if (isChange(verdict, row) !== mayChange) return;
      const { wrote, http } = await press(caller, action, fields);
      if ((wrote && !mayChange) || http.status >= 500)
        faults.push(`${caller.name} | form | ${action} | ${verdict} | ${http.text.slice(0, 100)}`);
    });
  }

  async function lookAround(caller) {
    await mapSome(pages, async (path) => {
      const { status, text } = (await caller.request("GET", path)).http;
      if (
        status >= 500 ||
        (path.startsWith("/console") && caller.kind === "visitor" && text.includes("data-sign-out"))
      )
        faults.push(`${caller.name} opens ${path}`);
    });
    const offers = {
      ARTICLE_GET: ["resources/read", { uri: `grammar://articles/${scene.name}` }],
      OBJECT_READ: ["resources/read", { uri: `grammar://objects/${(await scene.object).path}` }],
      FULL_MCP_RESOURCES: ["resources/read", { uri: "test://static-text" }],
      FULL_MCP_PROMPTS: ["prompts/get", { name: "test_simple_prompt" }],
    };
    for (const [key, [method, params]] of Object.entries(offers)) {
      const [{ error }] = await sendMcp(caller, rpc(0, method, params));
      const may = ["token", "owner"].includes(caller.kind) && verdictFor(caller, rowOf(key)) === "admitted";
      if (!error !== may) faults.push(`${caller.name} | ${method} | ${key} | ${may} | ${error}`);
    }
    for (const list of ["tools", "prompts", "resources", "resources/templates"])
      await sendMcp(caller, rpc(0, `${list}/list`));
  }

  const newest = async () => (await runSql(server.storage, "select max(seq) as seq from audit"))[0].seq;
  const noteLeaks = (caller) => {
    for (const [name, where] of caller.saw)
      if (!caller.reads.includes(name)) faults.push(`${caller.name} sees ${name} by ${where}`);
    caller.saw.clear();
  };
  let before = [...atFirst];
  for (const mayChange of [false, true])
    for (const caller of callers) {
      const seq = await newest();
      await sweep(caller, mayChange);
      if (!mayChange) {
        await lookAround(caller);
        // Only the steps of a token's flow run as someone else.
        const others = await runSql(
          server.storage,
          `select distinct actor from receipts where first_seq > ${seq} and state = 'ok' and actor not in ('${caller.id}', 'anonymous')
            and not (actor = '${world.writer}' and parent is not null)`,
        );
        faults.push(...others.map(({ actor }) => `${caller.name} acts as ${actor}`));
        // Were it blind to what it may see, it would prove nothing by not seeing the rest.
        faults.push(
          ...caller.reads
            .filter((name) => !caller.saw.has(name))
            .map((name) => `${caller.name} never sees ${name}`),
        );
      }
      noteLeaks(caller);
      const after = await recordsOf(world, scene);
      const isAllowed = (part) =>
        mayChange && (caller.changes === "anything" || caller.changes.includes(part));
      faults.push(
        ...changedParts(before, after, atFirst)
          .filter((part) => !isAllowed(part))
          .map((part) => `${caller.name} changes ${part}`),
      );
      before = after;
      if (mayChange && caller.id !== "owner")
        faults.push(...(await widerCredentials(world, caller)).map((what) => `${caller.name} gets ${what}`));
    }
  await annotate(
    `${rows.length} rows, ${callers.length} callers, ${doors.length} doors, ${pages.length} pages and ${forms.length} forms: ${count.calls} calls in ${count.requests} requests`,
  );
  expect(faults).toEqual([]);
});
