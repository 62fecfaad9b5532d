const RUNBOOK = `# Refunds

Refund an order only after its parcel is back in the warehouse.

A refund over 200 euros needs the owner's approval.

Tell the customer on their ticket once the money is on its way.

## Part of an order

Shipping is paid back in proportion,[^post] so goods worth $g$ of an order worth $t$ get:

$$
r = g + \\frac{g}{t} \\, s
$$

\`\`\`sh
grammar call SHOP_REFUND_ORDER "$ORDER" 1250  # in cents
\`\`\`

[^post]: Express shipping is never paid back.
`;

/** Leaves a task in every state. Only the newest task is ready each time, so the lease gets that one. */
export async function addTasks(server, worker) {
  const acceptance = [
    {
      call: "SHOP_GET_ORDER",
      args: { id: "$evidence.order" },
      expect: "status == 'paid'",
      invariant: "The order is paid",
    },
  ];
  const create = (task_id, objective, more) =>
    server.call("TASK_CREATE", { task_id, objective, acceptance, capabilities: ["provider:shop"], ...more });
  const take = async (task_id, objective, priority) => {
    await create(task_id, objective, { priority });
    const { lease_token } = await worker.call("WORK_LEASE", { agent: "night-worker", ttl: 3600 });
    await server.as(lease_token).call("SHOP_GET_ORDER", { id: "1042" });
    return { task_id, lease_token };
  };
  for (const [id, objective] of [
    ["tax-totals", "Totals include tax"],
    ["free-shipping", "Orders over 50 euros ship free"],
  ])
    await worker.call("WORK_SUBMIT", { ...(await take(id, objective, 5)), evidence: { order: "1042" } });
  await worker.call("WORK_RELEASE", {
    ...(await take("carrier", "Move to the carrier's new rates API", 4)),
    needs_owner: "The new API needs a contract number that only the owner has.",
  });
  const refused = await take("retry-payments", "Failed payments are retried once", 3);
  await worker.attempt("WORK_SUBMIT", { ...refused, evidence: { order: "9999" } });
  await worker.attempt("WORK_RELEASE", refused);
  await take("stock-badge", "Product pages show low stock", 1);
  await create("gift-notes", "Gift notes are printed on the packing slip");
  await create("restock-mail", "Customers hear when a product is back", { depends_on: ["stock-badge"] });
  await create("old-checkout", "Speed up the old checkout");
  await server.call("TASK_SUPERSEDE", { task_id: "old-checkout", reason: "The old checkout is gone." });
}

export async function addObjects(server, agent) {
  const plan = "# This week\n\n- Totals include tax\n- Free shipping over 60 euros\n";
  await server.call("OBJECT_MUTATE", ["db:plans/week.md", "new", plan]);
  await server.call("OBJECT_MUTATE", [
    "db:settings/shipping.json",
    "new",
    '{\n  "free_over": 50,\n  "carrier": "parcels"\n}\n',
  ]);
  await agent.call("OBJECT_MUTATE", [
    "db:notes/handover.md",
    "new",
    "The carrier was down for an hour. Late orders are escalated.\n",
  ]);
  for (const [find, replace] of [
    ["60 euros", "50 euros"],
    ["tax\n", "tax (done)\n- Retry failed payments\n"],
  ]) {
    const { current_hash } = await agent.call("OBJECT_READ", ["db:plans/week.md"]);
    await agent.call("OBJECT_PATCH", ["db:plans/week.md", current_hash, find, replace]);
  }
}

export async function addArticle(server, critic) {
  await server.call("ARTICLE_PUT", { slug: "refunds", title: "Refunds", markdown: RUNBOOK, public: true });
  const { blocks } = await server.call("BLOCK_GRAPH", { slug: "refunds" });
  const about = (word) => {
    const { block_id, content_hash } = blocks.find(({ content }) => content.includes(word));
    return { block_id, expected_hash: content_hash, actor: "review-bot" };
  };
  for (const [word, content, note] of [
    [
      "warehouse",
      "# Refunds\n\nRefund an order once the carrier has scanned its parcel.",
      "Waiting for the warehouse adds four days.",
    ],
    [
      "approval",
      "A refund over 200 euros, or a second one, needs the owner's approval.",
      "Two small refunds get round the limit.",
    ],
  ])
    await critic.call("BLOCK_SUGGEST", {
      ...about(word),
      article_slug: "refunds",
      kind: "edit",
      payload: { content },
      note,
    });
  await critic.call("BLOCK_COMMENT", { ...about("ticket"), body: "Say how long the bank usually takes." });
}
