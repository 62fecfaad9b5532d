// Stands in for a model: it makes the calls that a careful one would, through a real MCP client, and counts the tokens.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { countTokens as count } from "gpt-tokenizer";

/** OpenAI's description quotes the tokenizer's special tokens, which are only text here. */
const countTokens = (text) => count(text, { disallowedSpecial: new Set() });

const AsyncFunction = (async () => {}).constructor;
const CUT_SHORT = /\n\n\[Cut short: \d+ of (\d+) characters.*offset: (\S+)\|\|\d+ reads on/s;
const SPENT_ON = { DIR_SEARCH: "searches", DIR_GET: "signatures" };

/** One job's context. Calls that are made together share a round trip. */
class Conversation {
  /** The tokens that entered the context, by what they were for. */
  spent = { start: 0, searches: 0, signatures: 0, calls: 0 };
  /** The tokens that a model would read over all its turns. */
  read = 0;
  trips = 0;
  #waiting = [];

  /** `limit` goes with each search. */
  constructor(client, limit) {
    this.client = client;
    this.limit = limit;
  }

  get once() {
    return Object.values(this.spent).reduce((sum, tokens) => sum + tokens);
  }

  /** Gives the text of the tool's result. */
  ask(name, args) {
    return new Promise((resolve, reject) => {
      if (this.#waiting.push({ name, args, resolve, reject }) === 1) setImmediate(() => this.#send());
    });
  }

  async #send() {
    const calls = this.#waiting.splice(0);
    this.trips++;
    this.read += this.once;
    const answers = await Promise.all(
      calls.map(({ name, args }) =>
        this.client
          .callTool({ name, arguments: args })
          .catch(({ message }) => ({ isError: true, content: [{ text: message }] })),
      ),
    );
    for (const [index, { name, args, resolve, reject }] of calls.entries()) {
      const { content, isError } = answers[index];
      const texts = [name, JSON.stringify(args), ...content.map(({ text }) => text)];
      this.spent[SPENT_ON[name] ?? "calls"] += countTokens(texts.join("\n"));
      if (isError) reject(new Error(`${name}: ${content[0].text}`));
      else resolve(content[0].text);
    }
  }
}

/** Only the script's way pays for SCRIPT_RUN's place in the list. */
export async function toolTokens(client, withScripts) {
  const { tools } = await client.listTools();
  const shown = tools.filter(({ name }) => withScripts || name !== "SCRIPT_RUN");
  return countTokens(
    JSON.stringify(shown.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }))),
  );
}

export async function connect({ url, token }, query = "") {
  const client = new Client({ name: "bench", version: "1" });
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`/api/mcp${query}`, url), { requestInit }));
  return client;
}

/** Searches for every row at once, and again for any that no answer offered. Gives what was said of each. */
async function search(chat, { rows }) {
  const offered = new Map();
  for (let attempt = 0; ; attempt++) {
    const missing = Object.keys(rows).filter((key) => !offered.has(key));
    if (missing.length === 0) return offered;
    const queries = missing.map((key) => rows[key].searches[attempt]);
    if (queries.includes(undefined)) throw new Error(`No search offered ${missing}.`);
    for (const text of await Promise.all(
      queries.map((q) => chat.ask("DIR_SEARCH", { q, limit: chat.limit })),
    )) {
      const answer = JSON.parse(text);
      for (const hit of [...answer.rows, ...answer.more])
        offered.set(hit.key, { ...offered.get(hit.key), ...hit });
    }
  }
}

const signatures = (chat, keys) => chat.ask("DIR_GET", { key: keys.join(), as: "typescript" });

/** A result that was cut short is read to its end, or else asked for again through `select`. */
async function wholeResult(chat, text, select) {
  const cut = CUT_SHORT.exec(text);
  if (!cut) return JSON.parse(text);
  const [, total, receipt] = cut;
  if (select) return JSON.parse(await chat.ask("RECEIPT_READ", { receipt, select }));
  let whole = text.slice(0, cut.index);
  // The first read tells how long one is, and the others are then made together.
  for (let stride = Number(total); whole.length < total; ) {
    const reads = Math.ceil((total - whole.length) / stride);
    const offsets = Array.from({ length: reads }, (_, index) => whole.length + index * stride);
    const pages = await Promise.all(offsets.map((offset) => chat.ask("RECEIPT_READ", { receipt, offset })));
    for (const page of pages.map((one) => JSON.parse(one))) {
      if (page.offset <= whole.length) whole += page.text.slice(whole.length - page.offset);
      stride = Math.min(stride, page.text.length);
    }
  }
  return JSON.parse(whole);
}

/** Follows a job's plan a call at a time. What the plan does between calls, a model would do in its head, for free. */
function follow(chat, job, send, selects) {
  const call = async (key, args) => wholeResult(chat, await send(key, args), selects && job.rows[key].select);
  return new AsyncFunction("call", job.code)(call);
}

async function searchAndCall(chat, job, selects) {
  const offered = await search(chat, job);
  const unclear = Object.keys(job.rows).filter((key) =>
    job.rows[key].args.some((name) => !offered.get(key).args?.includes(name)),
  );
  if (unclear.length > 0) await signatures(chat, unclear);
  return follow(chat, job, (key, args) => chat.ask("DISPATCH_READ", { key, args }), selects);
}

/** The script may read only what a signature showed, so a part that was cut is asked for. */
async function searchAndScript(chat, job) {
  await search(chat, job);
  const text = await signatures(chat, Object.keys(job.rows));
  const shows = (signature, path) => new RegExp(`[{ ]${path.split(".").at(-1)}\\??: `).test(signature);
  const unseen = Object.entries(job.rows).flatMap(([key, { reads }]) => {
    const own = text.split("declare function").find((one) => one.includes(`"${key}"`));
    return reads.filter((path) => !shows(own.split("Promise<")[1], path)).map((path) => [key, path]);
  });
  await Promise.all(
    unseen.map(async ([key, path]) => {
      const part = `result.${path}`.replace(/\.\w+$/, "");
      if (!shows(await chat.ask("DIR_GET", { key, part }), path))
        throw new Error(`${key} does not show ${path}.`);
    }),
  );
  return JSON.parse(await chat.ask("SCRIPT_RUN", { code: job.code }));
}

/** The server's instructions tell only a script's writer to search with limit 2, so both ways are also played with the other's. */
export const WAYS = {
  "Tools listed": { listsProvider: true, play: (chat, job) => follow(chat, job, chat.ask.bind(chat)) },
  "Search and call": { play: (chat, job) => searchAndCall(chat, job, false) },
  "With select": { play: (chat, job) => searchAndCall(chat, job, true) },
  "Call, limit 2": { limit: 2, play: (chat, job) => searchAndCall(chat, job, false) },
  "Script, default limit": { withScripts: true, play: searchAndScript },
  "Search and script": { withScripts: true, limit: 2, play: searchAndScript },
};

/** Plays a job in a new conversation, and gives its answer and its costs. */
export async function play(agent, job, { listsProvider, withScripts, limit, play }) {
  const client = await connect(agent, listsProvider ? `?provider=${job.provider}` : "");
  try {
    const chat = new Conversation(client, limit);
    chat.spent.start =
      (await toolTokens(client, withScripts)) + countTokens(`${client.getInstructions()}\n${job.task}`);
    const answer = await play(chat, job);
    // In its last turn the model reads everything, and writes the answer.
    const read = chat.read + chat.once;
    chat.spent.calls += countTokens(JSON.stringify(answer));
    return { answer, once: chat.once, read, trips: chat.trips, spent: chat.spent };
  } finally {
    await client.close();
  }
}
