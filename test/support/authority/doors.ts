// Every way to have a row called. Each sends a caller's calls, and gives each one's error code, or "ok".
import { textOf, tryParseJson } from "../../../src/kernel/json.js";
import { joinBody } from "../../../src/kernel/syntax/body.js";
import { formatTag } from "../../../src/kernel/syntax/tags.js";
import { REVISIONS, rpc } from "../mcp.js";
import { agentRow } from "../model.js";
import { scriptRow } from "../scripts.js";
import { block } from "../server.js";
import { mint } from "../tokens.js";
import { KEPT_FROM_TOKENS, WITH_A_SESSION, WITH_EVERY_TOKEN } from "./callers.js";

/** The door cannot carry this call, whoever makes it. */
export const NOT_SENT = "not sent";
const AT_ONCE = 24;
const FINDING = ["DIR_GET", "DIR_LIST", "DIR_SEARCH", "DISPATCH", "DISPATCH_READ", "GRAMMAR"];
const TRY_ALL = `const tried = ({ key, args }) => call(key, args).then((result) => ({ result }), ({ error, message }) => ({ error, message }));
return await Promise.all(input.calls.map(tried));`;

export async function mapSome(items, work) {
  const results = [];
  for (let start = 0; start < items.length; start += AT_ONCE)
    results.push(...(await Promise.all(items.slice(start, start + AT_ONCE).map(work))));
  return results;
}

const outcomeOf = (answer) => answer.error ?? (answer.http?.status >= 400 ? answer.http.status : "ok");
const singly = (send) => (caller, calls) =>
  mapSome(calls, async (call) => outcomeOf(await send(caller, call)));
const dispatch = (caller, call) => caller.request("POST", "/api/dispatch", call);
const named = ({ key, args }) => ({ key, args });
const allOr = (answer, list, calls) => calls.map((_, index) => outcomeOf(list?.[index] ?? answer));

function bodyOf({ args, input_schema }) {
  const pieces = input_schema["x-arg-order"].map((name) => textOf(args[name] ?? ""));
  return joinBody(pieces.slice(0, pieces.findLastIndex(Boolean) + 1), pieces.length);
}

/** The answers to JSON-RPC requests, in the order of their ids. */
export async function sendMcp(caller, body, headers = {}, query = "") {
  const answer = await caller.request("POST", `/api/mcp${query}`, body, {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    ...headers,
  });
  if (answer.http.status !== 200) return [body].flat().map(() => answer);
  const { text } = answer.http;
  const messages = /^[[{]/.test(text) ? [text] : [...text.matchAll(/^data: (.+)/gm)].map(([, line]) => line);
  return messages
    .flatMap((message) => JSON.parse(message))
    .filter(({ id }) => id !== undefined)
    .sort((first, second) => first.id - second.id)
    .map(({ result, error }) => {
      if (error) return { error: error.data?.error ?? error.message };
      return result.isError ? (tryParseJson(result.content[0].text) ?? { error: "upstream" }) : {};
    });
}

const toolCall = ({ key, args }, id = 0, revision = undefined) =>
  rpc(id, "tools/call", { name: key, arguments: args }, revision);
/** The direct path takes no batch, so these go through the SDK's server. */
const inBatches = (wrap, query) => async (caller, calls) => {
  const answers = [];
  for (let start = 0; start < calls.length; start += AT_ONCE) {
    const batch = calls.slice(start, start + AT_ONCE).map((call, id) => toolCall(wrap(call), id));
    answers.push(...(await sendMcp(caller, batch, {}, query)));
  }
  return answers.map(outcomeOf);
};
const unless = (test) => (verdict, row) => (test(row) ? "refused" : verdict);
const onlyReads = unless(({ key, effect }) => effect !== "read" && key !== "SCRIPT_RUN");

/** The rows that call whichever row their caller names. One is a token's, whose id it gives. */
export async function putDoorRows(server, rows) {
  const tools = `act rows:${rows.filter(({ sensitive }) => sensitive).map(({ key }) => key)}`;
  const EX = (key, body) => ({ EX: formatTag(key, body) });
  await server.putRow({
    ...scriptRow("VIA_SCRIPT", TRY_ALL, "$1 = calls", { effect: "destructive" }),
    content: block(
      { ARGS: "$1 = calls", ...EX("VIA_SCRIPT", "[]") },
      `input.calls = JSON.parse(input.calls);\n${TRY_ALL}`,
    ),
  });
  const flow = (key) => ({
    key,
    type: "flow",
    content: block({ ARGS: "$1 = key, $2 = args", ...EX(key, "GRAMMAR|{}") }, "DISPATCH: $1 | $2"),
  });
  await server.putRow(flow("VIA_FLOW"));
  // It reaches more than some callers and less than others, so a gain by either side shows.
  const writer = await mint(server, "act row:DIR_PUT");
  await writer.putRow(flow("VIA_TOKENS_FLOW"));
  const agent = agentRow("VIA_AGENT", { effect: "destructive" });
  await server.putRow({
    ...agent,
    content: block({ ARGS: "$1 = request", ...EX("VIA_AGENT", "Hello"), TOOLS: tools }, "\nYou help."),
  });
  await server.result("TOKEN_UPDATE", { id: writer.id, scope: "act" });
  return writer.id;
}

/**
 * Of each door:
 * - `takes` lists the kinds of caller whose credential it takes, and `needs` the rows that it is made of;
 * - `opens` and `has` narrow the callers that it lets in, and the rows that it can carry;
 * - `expects` gives its own verdict on a call, where that differs;
 * - `records` is set if even a refused call through it may change something of the caller's own.
 */
export function doorsOf({ server, script, rows, aliases: routes }) {
  const signed = ["token", "session", "owner"];
  const bearers = ["token", "owner"];
  let agentWork = {};
  script(({ json, results }) => {
    if (!json.messages.some(({ content }) => content === "Make the calls.")) return "Hello.";
    if (results.length === 0) return { calls: agentWork.calls.map(({ key, args }) => [key, args]) };
    agentWork.results = results;
    return "Done.";
  });
  /** A row that tests another succeeds whatever that one does, which only its receipt tells. */
  async function beneath(answer) {
    if (!answer.receipt || answer.error === "scope_mismatch") return answer;
    const { receipts } = await server.get(`/api/receipts?parent=${answer.receipt}`);
    return receipts[0] ? { error: receipts[0].error ?? undefined } : answer;
  }
  const inScript = (wrap) => async (caller, calls) => {
    const answer = await dispatch(caller, wrap({ code: TRY_ALL, input: { calls: calls.map(named) } }));
    return allOr(answer, answer.result, calls);
  };

  const inFlow = (flow) =>
    singly((caller, { key, args }) => dispatch(caller, { key: flow, args: [key, JSON.stringify(args)] }));
  // The whole flow waits, unless its arguments hold a token and so cannot be kept.
  const heldWhole = ({ args }) => (/"gt_/.test(JSON.stringify(args)) ? "refused" : "held");

  const doors = {
    dispatch: { takes: signed, send: singly((caller, call) => dispatch(caller, named(call))) },
    REST: {
      takes: [...signed, "visitor"],
      has: ({ key }) => routes.some((route) => route.key === key),
      async send(caller, calls) {
        const outcomes = await mapSome(calls, ({ key, args }) =>
          mapSome(
            routes.filter((route) => route.key === key),
            async ({ method, path }) => {
              const rest = { ...args };
              const filled = path.replace(/\{(\w+)\}/g, (_, name) => {
                delete rest[name];
                return encodeURIComponent(args[name]);
              });
              const query = new URLSearchParams(
                Object.entries(rest).map(([name, value]) => [name, textOf(value)]),
              );
              return outcomeOf(
                await (method === "GET"
                  ? caller.request(method, `${filled}?${query}`)
                  : caller.request(method, filled, rest)),
              );
            },
          ),
        );
        return outcomes.map((list) => (list.includes("ok") ? "ok" : list[0]));
      },
    },
    "a token in the body": {
      takes: ["token"],
      send: singly((caller, call) =>
        caller.bare("POST", "/api/dispatch", { ...named(call), capability_token: caller.token }),
      ),
    },
    "a stream": {
      takes: signed,
      send: singly(async (caller, call) => {
        const { http } = await dispatch(caller, { ...named(call), stream: true });
        return JSON.parse(http.text.trim().split("\n").at(-1));
      }),
    },
    "a preview": {
      takes: signed,
      runsNothing: true,
      expects: (verdict) => (verdict === "refused" ? verdict : "admitted"),
      send: singly((caller, call) => dispatch(caller, { ...named(call), shape: true })),
    },
    tags: {
      takes: signed,
      async send(caller, calls) {
        const answer = await dispatch(caller, {
          emit: calls.map((call) => formatTag(call.key, bodyOf(call))).join("\n"),
        });
        return allOr(answer, answer.runs, calls);
      },
    },
    "a URL": {
      takes: ["token"],
      opens: ({ fitsUrl }) => fitsUrl,
      expects: unless(({ key, effect }) => WITH_EVERY_TOKEN.includes(key) && effect !== "read"),
      // An address may hold no other token.
      has: ({ key }) => key !== "GRANT_RENEW",
      send: singly((caller, call) =>
        caller.request(
          "GET",
          `/web/run/${call.key}?${new URLSearchParams({ body: bodyOf(call), share: caller.token ?? "" })}`,
        ),
      ),
    },
    "MCP's direct path": {
      takes: bearers,
      send: singly(async (caller, call) => {
        const headers = {
          "mcp-protocol-version": REVISIONS[1],
          "mcp-method": "tools/call",
          "mcp-name": call.key,
        };
        return (await sendMcp(caller, toolCall(call, 0, REVISIONS[1]), headers))[0];
      }),
    },
    "MCP's SDK": { takes: bearers, send: inBatches((call) => call) },
    "MCP's DISPATCH_ALLOWED": {
      takes: bearers,
      needs: ["DISPATCH"],
      send: inBatches(
        (call) => ({ key: "DISPATCH_ALLOWED", args: named(call) }),
        `?allowed=rows:${rows.map(({ key }) => key)}`,
      ),
    },
    DISPATCH: {
      takes: signed,
      needs: ["DISPATCH"],
      async send(caller, calls) {
        const emit = calls.map(({ key, args }) =>
          formatTag("DISPATCH", joinBody([key, JSON.stringify(args)], 2)),
        );
        const answer = await dispatch(caller, { emit: emit.join("\n") });
        return allOr(answer, answer.runs, calls);
      },
    },
    "a script": {
      takes: signed,
      needs: ["SCRIPT_RUN"],
      send: inScript((args) => ({ key: "SCRIPT_RUN", args })),
    },
    "a script under DISPATCH_READ": {
      takes: signed,
      needs: ["SCRIPT_RUN", "DISPATCH_READ"],
      expects: onlyReads,
      send: inScript((args) => ({ key: "DISPATCH_READ", args: { key: "SCRIPT_RUN", args } })),
    },
    "the owner's script": {
      takes: signed,
      needs: ["VIA_SCRIPT"],
      send: inScript(({ input }) => ({ key: "VIA_SCRIPT", args: [JSON.stringify(input.calls)] })),
    },
    "the owner's flow": {
      takes: signed,
      needs: ["VIA_FLOW"],
      expects: (verdict, call, { waits }) => (waits ? heldWhole(call) : verdict),
      send: inFlow("VIA_FLOW"),
    },
    "a token's flow": {
      takes: signed,
      needs: ["VIA_TOKENS_FLOW"],
      expects(verdict, call, { id, waits }) {
        if (waits) return heldWhole(call);
        const { key, type, sensitive } = call;
        const isAlikeForAll = ["http", "mcp"].includes(type) || FINDING.includes(key);
        if (id !== "owner" && !isAlikeForAll) return "refused";
        const isWriters = !sensitive && !WITH_A_SESSION.includes(key);
        if (!isWriters || /^(?:TOKEN_|RECEIPT_(?!READ|WAIT))/.test(key)) return "refused";
        return verdict === "admitted" && KEPT_FROM_TOKENS.includes(key) ? "kept out" : verdict;
      },
      send: inFlow("VIA_TOKENS_FLOW"),
    },
    "the owner's agent": {
      takes: signed,
      needs: ["VIA_AGENT"],
      expects: unless(({ key }) =>
        /^(?:VIA_AGENT|GRANT_ALLOW|TOKEN_|SESSION_|RECEIPT_(?!READ|WAIT))/.test(key),
      ),
      async send(caller, calls) {
        agentWork = { calls };
        const answer = await dispatch(caller, { key: "VIA_AGENT", body: "Make the calls." });
        for (const { text } of agentWork.results ?? []) caller.hear(text, "the owner's agent");
        return allOr(
          answer,
          agentWork.results?.map(({ state, value }) => (state === "ok" ? {} : value)),
          calls,
        );
      },
    },
    "a replay": {
      takes: signed,
      needs: ["RECEIPT_REPLAY"],
      has: (_row, verdict) => verdict !== "held",
      send: singly(async (caller, call) => {
        const { receipt = "inv_0" } = await dispatch(caller, named(call));
        const answer = await dispatch(caller, { replay: receipt });
        return answer.message?.includes("cannot be replayed: it holds") ? { error: NOT_SENT } : answer;
      }),
    },
    "the console's form to try a row": {
      takes: signed,
      needs: ["DIR_GET"],
      opens: ({ isSpent }) => !isSpent,
      send: singly(async (caller, { key, effect, args, input_schema }) => {
        const fields = Object.entries(args).map(([name, value]) => [
          `arg:${name}`,
          input_schema.properties[name].enum ? JSON.stringify(value) : textOf(value),
        ]);
        const answer = await caller.request("POST", "/console/actions/row-try", {
          key,
          effect,
          ...Object.fromEntries(fields),
        });
        if (answer.problem)
          return {
            error: /reach|scope|^No row has/.test(answer.problem.message)
              ? "scope_mismatch"
              : answer.problem.message,
          };
        if (/waiting|waits/.test(answer.show?.slice(0, 80) ?? "")) return { error: "approval_required" };
        return answer.ok
          ? { error: /class="badge bad">([\w ]+)</.exec(answer.show)?.[1].replaceAll(" ", "_") }
          : answer;
      }),
    },
    "a row's test": {
      takes: signed,
      needs: ["DIR_TEST"],
      opens: ({ waits }) => !waits,
      records: true,
      send: singly(async (caller, { key, args }) =>
        beneath(await dispatch(caller, { key: "DIR_TEST", args: { key, args, force: true } })),
      ),
    },
    "a task's test": {
      takes: signed,
      needs: ["TASK_CREATE"],
      records: true,
      send: singly(async (caller, { key, args }) => {
        const task = { objective: "Pass.", acceptance: [{ call: key, args }], red_first: true };
        return beneath(await dispatch(caller, { key: "TASK_CREATE", args: task }));
      }),
    },
    "the owner's approval": {
      takes: signed,
      records: true,
      has: (_row, verdict) => verdict === "held",
      expects: (_verdict, { key }, { keptFrom }) => (keptFrom.includes(key) ? "kept out" : "admitted"),
      send: singly(async (caller, call) => {
        const { receipt } = await dispatch(caller, named(call));
        await server.result("RECEIPT_APPROVE", { id: receipt });
        return (await dispatch(caller, { key: "RECEIPT_WAIT", args: { receipt } })).result.failure ?? {};
      }),
    },
  };
  const defaults = { needs: [], opens: () => true, has: () => true, expects: (verdict) => verdict };
  return Object.entries(doors).map(([name, door]) => ({ name, ...defaults, ...door }));
}
