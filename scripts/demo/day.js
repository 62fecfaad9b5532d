import { addRows } from "./providers.js";
import { addArticle, addObjects, addTasks } from "./records.js";

const OUTAGE_HOURS_AGO = [8, 7];

const LATE_ORDERS = `const orders = await Promise.all(input.ids.map((id) => call("SHOP_GET_ORDER", { id })));
const late = [];
for (const order of orders) {
  const parcel = await call("PARCELS_TRACK_SHIPMENT", { id: order.id });
  if (parcel.status !== "delivered") late.push({ id: order.id, seen: parcel.last_scan });
}
return { checked: orders.length, late };`;

/** An agent's scripts: one that worked and was saved, one that failed, and one whose call waits. Gives their receipts. */
export async function playScripts(server) {
  const scope = "provider:shop provider:parcels";
  const agent = server.as(
    (await server.call("TOKEN_MINT", { name: "order-bot", scope, approve: "write" })).token,
  );
  const run = async (code, ids) => (await agent.attempt("SCRIPT_RUN", { code, input: { ids } })).receipt;
  const worked = await run(LATE_ORDERS, ["1042", "1187"]);
  await server.call("SCRIPT_SAVE", {
    receipt: worked,
    key: "LATE_ORDERS",
    what: "Find which orders have not arrived.",
  });
  const cancel = 'for (const { id } of late) await call("SHOP_CANCEL_ORDER", { id });\nreturn';
  return {
    worked,
    failed: await run(LATE_ORDERS.replace("parcel.last_scan", "parcel.scans.at(-1)"), ["1042"]),
    held: await run(LATE_ORDERS.replace("return", cancel), ["1042"]),
  };
}

/** Plays a small shop's last day through the API. Gives the receipt of a flow. */
export async function playDay(server, providers, random) {
  await addRows(server, providers.url);
  const mint = async (name, scope, more) =>
    server.as((await server.call("TOKEN_MINT", { name, scope, ...more })).token);
  const support = await mint("support-bot", "provider:shop provider:helpdesk provider:parcels provider:chat");
  const analyst = await mint("stock-report", "read", { ttl: 7 * 86_400, uses: 5000 });
  const worker = await mint("night-worker", "pfx:WORK_ pfx:OBJECT_");
  const refunds = await mint("refund-agent", "provider:shop", { approve: "write", rate: 30 });
  const critic = await mint("review-bot", "pfx:BLOCK_");

  const order = () => ({ id: random() < 0.04 ? "9999" : String(1000 + Math.floor(random() * 400)) });
  const calls = [
    () => support.attempt("SHOP_GET_ORDER", order()),
    () => support.attempt("PARCELS_TRACK_SHIPMENT", order()),
    () => support.attempt("ORDER_STATUS", [order().id]),
    () => support.attempt("HELPDESK_LIST_TICKETS", { status: "open" }),
    () => support.attempt("HELPDESK_REPLY_TO_TICKET", { id: "311", text: "Your parcel is on its way." }),
    () => analyst.attempt(random() < 0.1 ? "SHOP_CANCEL_ORDER" : "SHOP_GET_STOCK", order()),
    () => analyst.attempt("FILES_READ_TEXT_FILE", { path: `${server.workspace}/returns.md` }),
  ];
  const traffic = (count) =>
    Promise.all(Array.from({ length: count }, () => calls[Math.floor(random() * calls.length)]()));
  for (let hoursAgo = 23.5; hoursAgo > 0; hoursAgo -= 0.5) {
    await server.goTo(hoursAgo);
    providers.state.outage = hoursAgo <= OUTAGE_HOURS_AGO[0] && hoursAgo >= OUTAGE_HOURS_AGO[1];
    const busyness = 2 + 5 * Math.sin((hoursAgo / 26) * Math.PI) ** 2;
    for (let round = 0; round < 2; round++) await traffic(Math.round(busyness * (0.6 + random() * 0.8)));
    if (hoursAgo === 5) await addObjects(server, worker);
    if (hoursAgo === 3) await addArticle(server, critic);
    if (hoursAgo === 0.5) await addTasks(server, worker);
  }
  await server.goTo(0);
  await traffic(8);
  await refunds.attempt("SHOP_REFUND_ORDER", { id: "1187", amount: "240.00", reason: "Arrived broken" });
  return (await support.attempt("ORDER_ESCALATE", ["1042"])).receipt;
}
