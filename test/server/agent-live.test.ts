/** @module-tag real-data */
import { expect, test } from "vitest";
import { resolveSettings } from "../../src/hosts/node/settings.js";
import { childrenOf } from "../support/model.js";
import { block, startServer } from "../support/server.js";

const { GRAMMAR_LIVE_MODEL: model, GRAMMAR_LIVE_KEY: key } = process.env;

test("a live model finds a row, calls it and reports its result", { timeout: 300_000 }, async ({ skip }) => {
  skip(!model, "Set GRAMMAR_LIVE_MODEL, and GRAMMAR_LIVE_KEY if it needs a key. This test spends money.");
  const { models } = resolveSettings({ model: key ? `${model} key=LIVE_KEY` : model }, {});
  const server = await startServer({ models, limits: { agent_turns: 8 } });
  const content = block({ WHAT: "Give today's code for the boathouse door." }, '["heron-4417"]');
  await server.putRow({ key: "BOATHOUSE_CODE", type: "fn", target: "echo", effect: "read", content });
  const call = { key: "ROUTER", body: "What is today's code for the boathouse door?" };
  const { url } = (await server.dispatch({ ...call, shape: true })).result;
  if (key) await server.setSecret("LIVE_KEY", key, [url]);

  const { result, receipt, http } = await server.dispatch(call);
  expect(result, http.text).toContain("heron-4417");
  expect((await childrenOf(server, receipt)).map((child) => child.key)).toContain("BOATHOUSE_CODE");
});
