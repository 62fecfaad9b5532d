// A small shop's API on loopback, to try an import on. It serves its own description, and keeps its orders in memory.
//   node examples/api/server.js
//   grammar import openapi http://127.0.0.1:4010/openapi.yaml --provider shop
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const KEY = "shop-demo-key";
const description = readFileSync(new URL("openapi.yaml", import.meta.url));
const orders = [
  { id: 1, item: "Teapot", total: 30, state: "paid" },
  { id: 2, item: "Kettle", total: 45, state: "open" },
];
const stock = [
  { item: "Teapot", count: 4 },
  { item: "Kettle", count: 0 },
];

/** The records whose `field` is as the query says, or all if it does not say. */
const matching = (records, field, query) =>
  records.filter((record) => !query.has(field) || record[field] === query.get(field));

async function answer(request) {
  const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
  const route = `${request.method} ${pathname}`;
  if (request.headers.authorization !== `Bearer ${KEY}`) return [401, { error: "The API key is wrong." }];
  if (route === "GET /orders") return [200, matching(orders, "state", searchParams)];
  // The description leaves this route out, so that there is something to add by hand.
  if (route === "GET /stock") return [200, matching(stock, "item", searchParams)];

  const order = orders.find(({ id }) => route === `POST /orders/${id}/refund`);
  if (!order) return [404, { error: "There is no such route or order." }];
  const { reason } = await json(request);
  return [200, Object.assign(order, { state: "refunded", reason })];
}

const server = createServer(async (request, response) => {
  if (request.url === "/openapi.yaml") return response.end(description);
  const [status, body] = await answer(request).catch(() => [
    400,
    { error: "The body must be a JSON object." },
  ]);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
});
server.listen(Number(process.env.PORT ?? 4010), "127.0.0.1", () =>
  console.log(`The shop is on http://127.0.0.1:${server.address().port}, and its API key is ${KEY}`),
);
