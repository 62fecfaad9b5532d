// Type-checked against the installed package.
import { type CallError, createClient, createServer } from "build-grammar";
import { z } from "zod";

const server = await createServer({
  port: 0,
  rows: {
    GREET: {
      what: "Greet someone.",
      whenToUse: "someone arrives.",
      args: { name: z.string(), times: z.int().default(1) },
      example: "world",
      effect: "read",
      run(args) {
        // @ts-expect-error: the arguments are typed from their schemas
        args.times.toUpperCase();
        return args.name.repeat(args.times);
      },
    },
    SHOUT: {
      what: "Shout a word.",
      whenToUse: "nobody listens.",
      args: {},
      example: "",
      effect: "read",
      run: async (_args, { call }) =>
        (await call("ECHO", { text: await call<string>("GREET", ["you"]) })).toUpperCase(),
    },
  },
});
const client = createClient({ url: server.url, ownerKey: server.ownerKey });
const { result } = await client.call<string>("GREET", { name: "world" });
await client
  .update("db:greetings", (text = "") => text + result.trim())
  .catch((error: CallError) => error.fix.trim());

const minted = await client.call("TOKEN_MINT", { scope: ["read"], ttl: 60 }, { idempotencyKey: "first" });
minted.result.scope.join(" ");
// @ts-expect-error: the result has no such field
minted.result.scopes;
// @ts-expect-error: the row has no such argument
await client.call("TOKEN_MINT", { scope: "read", tll: 60 });
// @ts-expect-error: the argument is a number
await client.call("TOKEN_MINT", { scope: "read", ttl: true });
// @ts-expect-error: the row needs its arguments
await client.call("TOKEN_MINT");
(await client.call("TOKEN_LIST")).result.tokens.map(({ id }) => id.trim());
(await client.call("ECHO", ["hello"])).result.trim();
const selected = await client.call("TOKEN_LIST", {}, { select: "total" });
// @ts-expect-error: a selection has a type of its own
selected.result.total;
(await client.call<number>("TOKEN_LIST", {}, { select: "total" })).result.toFixed();
(await client.call<{ cents: number }>("SHOP_PRICE", { item: "tea" })).result.cents.toFixed();
await client.call("GREET", { name: "world" });

const handler = await createServer({ listen: false });
createClient(handler);
// @ts-expect-error: without a listener there is no address
handler.url;
// @ts-expect-error: no such setting
await createServer({ prot: 1 });
