import { startWithArticles } from "./pages.js";
import { block } from "./server.js";
import { mint } from "./tokens.js";
import { startUpstream } from "./upstream.js";

/** Text that only the owner may see, by where it is kept. */
export const OWNERS_ONLY = ["hidden-answer", "private-argument", "private-object", "VAULTED_NAME"];

/** A server in use: articles, a proposal, tasks, an object, a secret, and an agent whose call waits. */
export async function startInUse() {
  const [server, upstream] = [await startWithArticles(), await startUpstream()];
  const content = block({ WHAT: "Pay a supplier.", ARGS: "$1 = sum" });
  await server.putRow({ key: "PAY", type: "http", target: `POST ${upstream.url}/?sum=$1`, content });
  await server.put("plan", "A private plan.\n", { public: false });
  await server.keyless.request("POST", "/api/blocks/suggest", {
    ...server.shared,
    article_slug: "guide",
    kind: "edit",
    payload: { content: "Check both backups first." },
  });
  await server.result("TASK_CREATE", {
    task_id: "owners",
    objective: "Find the answer",
    acceptance: [
      { call: "ECHO", args: ["$evidence.word"], expect: 'contains "hidden-answer"', hidden: true },
    ],
  });
  await server.result("OBJECT_MUTATE", ["db:notes", "new", "private-object"]);
  await server.setSecret("VAULTED_NAME", "a-value-of-some-length");
  await server.result("ECHO", "private-argument");
  const agent = await mint(server, "act", { name: "Night agent", approve: "write" });
  const held = (await agent.dispatch({ key: "PAY", body: "120" })).receipt;
  return { ...server, upstream, agent, held };
}
