// A made-up small company's accounts with five APIs. Each record starts as its description's own example, so it has
// that shape and size, and then gets seeded values where records differ.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";
import YAML from "yaml";

/** These were chosen before any job was played. */
export const SIZES = {
  emails: 450,
  invoices: 240,
  customers: 60,
  droplets: 60,
  volumes: 35,
  channels: 30,
  incidentChannels: 4,
  messagesInEach: 80,
  people: 25,
};
export const TODAY = Date.parse("2026-03-31");
const DAY = 86_400_000;

let seed = 1;
function random() {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed / 2_147_483_647;
}
const below = (limit) => Math.floor(random() * limit);
const pick = (items) => items[below(items.length)];
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const hex = (length) => times(length, () => below(16).toString(16)).join("");
const uuid = () => [8, 4, 4, 4, 12].map(hex).join("-");
const NAMES = "ada ben chloe dev elif farid grace hugo ines jun kofi lena mateo".split(" ");
const FAMILIES = "abbott berg costa dunn evans fox gupta hale ito jones khan".split(" ");
const nameAt = (index) => `${NAMES[index % NAMES.length]} ${FAMILIES[index % FAMILIES.length]}`;
const addressAt = (index) => `${nameAt(index).replace(" ", ".")}@example.com`;

const documents = new Map();

/** A node of a description and the file that it is in, past any references. */
function follow(node, base) {
  if (!node?.$ref) return { node, base };
  const url = new URL(node.$ref, base);
  const [file] = url.href.split("#");
  if (!documents.has(file))
    documents.set(file, (file.endsWith(".json") ? JSON : YAML).parse(readFileSync(new URL(file), "utf8")));
  const steps = url.hash.split("/").slice(1);
  return follow(
    steps.reduce((parent, step) => parent[step], documents.get(file)),
    url,
  );
}

/** The example of a GET's answer, or else one put together from its members' examples. */
function exampleOf(file, path) {
  const walk = (start, ...steps) => steps.reduce(({ node, base }, step) => follow(node[step], base), start);
  const response = walk(follow({ $ref: pathToFileURL(file).href }), "paths", path, "get", "responses", "200");
  if (!response.node.content) return response.node.examples["application/json"];
  const media = walk(response, "content", "application/json");
  const { example, examples } = media.node;
  if (examples) return walk(media, "examples", Object.keys(examples)[0]).node.value;
  const build = (place) => {
    const { example, properties, items } = place.node;
    if (example !== undefined) return example;
    if (items) return [build(walk(place, "items"))];
    const member = (name) => [name, build(walk(place, "properties", name))];
    return properties ? Object.fromEntries(Object.keys(properties).map(member)) : null;
  };
  return typeof example === "string" ? JSON.parse(example) : (example ?? build(walk(media, "schema")));
}

/** A page's size: what was asked for, within the API's limit. */
const sizeOf = (asked, usual, most) => Math.min(Number(asked ?? usual), most);

function resend(file) {
  const page = exampleOf(file, "/emails");
  const emails = times(SIZES.emails, (index) => ({
    ...page.data[0],
    id: uuid(),
    to: [addressAt(below(140))],
    created_at: new Date(TODAY - (index * 30 * DAY) / SIZES.emails).toISOString(),
    last_event: random() < 0.02 ? "bounced" : "delivered",
  }));
  const list = ({ limit, after }) => {
    const start = emails.findIndex(({ id }) => id === after) + 1;
    const end = start + sizeOf(limit, 20, 100);
    return { ...page, has_more: end < emails.length, data: emails.slice(start, end) };
  };
  return { data: { emails }, routes: { "/resend/emails": list } };
}

function xero(file) {
  const [invoicePage, contactPage] = ["/Invoices", "/Contacts"].map((path) => exampleOf(file, path));
  const contacts = times(SIZES.customers, (index) => ({
    ...contactPage.Contacts[index % contactPage.Contacts.length],
    ContactID: uuid(),
    Name: nameAt(index),
    EmailAddress: addressAt(index),
  }));
  // Only the sales invoices that await payment are kept, which is what the job's filters ask for.
  const unpaid = invoicePage.Invoices.find(({ Status }) => Status === "AUTHORISED");
  const invoices = times(SIZES.invoices, (index) => {
    const [{ ContactID, Name }, due, amount] = [
      pick(contacts),
      TODAY + (below(90) - 45) * DAY,
      40 + below(3000),
    ];
    return {
      ...unpaid,
      InvoiceID: uuid(),
      InvoiceNumber: `INV-${1000 + index}`,
      Contact: { ...unpaid.Contact, ContactID, Name },
      DueDate: `/Date(${due}+0000)/`,
      DueDateString: new Date(due).toISOString().slice(0, 19),
      ...{ SubTotal: amount, TotalTax: 0, Total: amount, AmountDue: amount },
    };
  });
  const paged = (example, name, items, { page = 1, pageSize }) => {
    const size = sizeOf(pageSize, 100, 100);
    const pageCount = Math.ceil(items.length / size);
    const pagination = { page: Number(page), pageSize: size, pageCount, itemCount: items.length };
    return { ...example, pagination, [name]: items.slice((page - 1) * size, page * size) };
  };
  const routes = {
    "/xero/Invoices": (query) => paged(invoicePage, "Invoices", invoices, query),
    "/xero/Contacts": (query) => {
      const wanted = contacts.filter(({ ContactID }) => query.IDs?.includes(ContactID) ?? true);
      return paged(contactPage, "Contacts", wanted, query);
    },
  };
  return { data: { invoices, contacts }, routes };
}

function digitalocean(file) {
  const examples = (name) => exampleOf(file, `/v2/${name}`)[name];
  const [droplet, volume] = [examples("droplets")[0], examples("volumes")[0]];
  const droplets = times(SIZES.droplets, (index) => ({
    ...droplet,
    id: 3_164_000 + index,
    name: `${pick(["web", "db", "worker", "staging"])}-${index}`,
    status: random() < 0.15 ? "off" : "active",
  }));
  const volumes = times(SIZES.volumes, (index) => ({
    ...volume,
    id: uuid(),
    name: `data-${index}`,
    droplet_ids: random() < 0.1 ? [] : [pick(droplets).id],
    size_gigabytes: pick([10, 50, 100, 250]),
  }));
  const list = (name, items) => (query) => {
    const [size, page] = [sizeOf(query.per_page, 20, 200), Number(query.page ?? 1)];
    return { [name]: items.slice((page - 1) * size, page * size), links: {}, meta: { total: items.length } };
  };
  return {
    data: { droplets, volumes },
    routes: {
      "/digitalocean/v2/droplets": list("droplets", droplets),
      "/digitalocean/v2/volumes": list("volumes", volumes),
    },
  };
}

function slack(file) {
  const [list, history, info] = ["/conversations.list", "/conversations.history", "/users.info"].map((path) =>
    exampleOf(file, path),
  );
  const idOf = (letter) => letter + hex(9).toUpperCase();
  const people = times(SIZES.people, (index) => ({ ...info.user, id: idOf("U"), real_name: nameAt(index) }));
  const channels = times(SIZES.channels, (index) => {
    const name = `${index < SIZES.incidentChannels ? "incident" : "team"}-${index}`;
    return { ...list.channels[index % list.channels.length], id: idOf("C"), name, name_normalized: name };
  });
  const messages = channels.slice(0, SIZES.incidentChannels).flatMap(({ id }) =>
    times(SIZES.messagesInEach, (index) => ({
      channel: id,
      ...history.messages[index % history.messages.length],
      // A few people say the most.
      user: people[below(1 + below(people.length))].id,
      ts: `${TODAY / 1000 - index * 600}.${100_000 + below(900_000)}`,
    })),
  );
  const paged = (name, items, { limit, cursor }) => {
    const start = Number(cursor || 0);
    const end = start + sizeOf(limit, 100, 1000);
    return {
      [name]: items.slice(start, end),
      response_metadata: { next_cursor: end < items.length ? `${end}` : "" },
    };
  };
  const routes = {
    "/slack/conversations.list": (query) => ({ ...list, ...paged("channels", channels, query) }),
    "/slack/conversations.history": (query) => {
      const own = messages.flatMap(({ channel, ...message }) => (channel === query.channel ? message : []));
      const page = paged("messages", own, query);
      return { ...history, ...page, has_more: page.response_metadata.next_cursor !== "" };
    },
    "/slack/users.info": ({ user }) => ({ ...info, user: people.find(({ id }) => id === user) }),
  };
  return { data: { people, messages }, routes };
}

function twilio(file) {
  const [account, messages] = [`AC${"a".repeat(32)}`, "/2010-04-01/Accounts/{AccountSid}/Messages"];
  const [page, media] = [`${messages}.json`, `${messages}/{MessageSid}/Media.json`].map((path) =>
    exampleOf(file, path),
  );
  const message = page.messages.find(({ direction }) => direction === "inbound");
  const own = `/twilio${messages.replace("{AccountSid}", account)}`;
  const routes = {
    [`${own}.json`]: ({ From }) => ({ ...page, messages: From === message.from ? [message] : [] }),
    [`${own}/${message.sid}/Media.json`]: () => media,
  };
  return { data: { message, media: media.media_list }, routes };
}

/** `files` has each provider's description. */
export async function startMock(files) {
  const apis = Object.entries({ resend, xero, digitalocean, slack, twilio }).map(([name, make]) =>
    make(files[name]),
  );
  const routes = Object.assign({}, ...apis.map((api) => api.routes));
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://mock");
    // A name that is repeated gives a list, joined by commas.
    const query = Object.fromEntries(
      [...searchParams.keys()].map((name) => [name, searchParams.getAll(name).join()]),
    );
    const answer = routes[pathname]?.(query);
    response.writeHead(answer ? 200 : 404, { "content-type": "application/json" });
    response.end(JSON.stringify(answer ?? { error: `No route for ${pathname}` }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    data: Object.assign({}, ...apis.map((api) => api.data)),
    stop: () => server.close().closeAllConnections(),
  };
}
