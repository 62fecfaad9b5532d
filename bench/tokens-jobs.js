// Five model-written jobs. `code` is the script, and also the plan that the other ways follow call by call.
// Each row has the searches that are tried in turn, the arguments that the code gives, the parts of the result that
// it reads, and a `select` that keeps only those. `expected` works from the mock's records, and not from any answer.
import { TODAY } from "./tokens-mock.js";

const largest = (items, count, sizeOf) => items.toSorted((a, b) => sizeOf(b) - sizeOf(a)).slice(0, count);

export const JOBS = [
  {
    name: "Bounced emails",
    kind: "pages",
    provider: "resend",
    task: "Go through the emails that we sent with Resend, and list the addresses that bounced.",
    rows: {
      RESEND_EMAILS_LIST: {
        searches: ["resend list sent emails", "retrieve a list of emails"],
        args: ["limit", "after"],
        reads: ["has_more", "data.id", "data.to", "data.last_event"],
        select:
          "{has_more: has_more, data: [data[?last_event=='bounced'].{to: to, last_event: last_event}, data[-1:].{id: id}][]}",
      },
    },
    code: `const bounced = new Set();
let after;
do {
  const page = await call("RESEND_EMAILS_LIST", { limit: 100, after });
  for (const email of page.data) if (email.last_event === "bounced") email.to.forEach((to) => bounced.add(to));
  after = page.has_more ? page.data.at(-1).id : undefined;
} while (after);
return [...bounced].sort();`,
    expected: ({ emails }) =>
      [
        ...new Set(emails.filter(({ last_event }) => last_event === "bounced").flatMap(({ to }) => to)),
      ].sort(),
  },
  {
    name: "Overdue customers",
    kind: "pages, joins",
    provider: "xero",
    task: "Today is 2026-03-31. In Xero (tenant acme), which five customers owe the most on overdue invoices? Give their email addresses and the amounts.",
    rows: {
      XERO_GET_INVOICES: {
        searches: ["xero list unpaid invoices", "xero get invoices"],
        args: ["xero-tenant-id", "Statuses", "where", "page"],
        reads: [
          "pagination.pageCount",
          "Invoices.DueDate",
          "Invoices.AmountDue",
          "Invoices.Contact.ContactID",
        ],
        select:
          "{pagination: pagination, Invoices: Invoices[].{DueDate: DueDate, AmountDue: AmountDue, Contact: {ContactID: Contact.ContactID}}}",
      },
      XERO_GET_CONTACTS: {
        searches: ["xero customer contact email addresses", "xero get contacts"],
        args: ["xero-tenant-id", "IDs"],
        reads: ["Contacts.ContactID", "Contacts.EmailAddress"],
      },
    },
    code: `const tenant = { "xero-tenant-id": "acme" };
const pageAt = (page) => call("XERO_GET_INVOICES", { ...tenant, Statuses: ["AUTHORISED"], where: 'Type=="ACCREC"', page });
const first = await pageAt(1);
const rest = await Promise.all(Array.from({ length: first.pagination.pageCount - 1 }, (_, i) => pageAt(i + 2)));
const owed = {};
for (const { DueDate, AmountDue, Contact } of [first, ...rest].flatMap((page) => page.Invoices))
  if (Number(DueDate.match(/\\d+/)[0]) < Date.parse("2026-03-31"))
    owed[Contact.ContactID] = (owed[Contact.ContactID] ?? 0) + AmountDue;
const IDs = Object.keys(owed).sort((a, b) => owed[b] - owed[a]).slice(0, 5);
const { Contacts } = await call("XERO_GET_CONTACTS", { ...tenant, IDs });
return IDs.map((id) => [Contacts.find((contact) => contact.ContactID === id).EmailAddress, owed[id]]);`,
    expected({ invoices, contacts }) {
      const overdue = invoices.filter(({ DueDateString }) => Date.parse(`${DueDateString}Z`) < TODAY);
      const debts = contacts.map(({ Name, EmailAddress }) => [
        EmailAddress,
        overdue.reduce((sum, { Contact, Total }) => sum + (Contact.Name === Name ? Total : 0), 0),
      ]);
      return largest(debts, 5, ([, amount]) => amount);
    },
  },
  {
    name: "Idle volumes",
    kind: "joins",
    provider: "digitalocean",
    task: "Which of our DigitalOcean volumes are attached to no running droplet, and how large are they?",
    rows: {
      DIGITALOCEAN_VOLUMES_LIST: {
        searches: ["digitalocean list volumes", "list all block storage volumes"],
        args: ["per_page"],
        reads: ["volumes.name", "volumes.droplet_ids", "volumes.size_gigabytes"],
        select: "{volumes: volumes[].{name: name, droplet_ids: droplet_ids, size_gigabytes: size_gigabytes}}",
      },
      DIGITALOCEAN_DROPLETS_LIST: {
        searches: ["digitalocean list droplets", "list all droplets"],
        args: ["per_page"],
        reads: ["droplets.id", "droplets.status"],
        select: "{droplets: droplets[].{id: id, status: status}}",
      },
    },
    code: `const [{ volumes }, { droplets }] = await Promise.all([
  call("DIGITALOCEAN_VOLUMES_LIST", { per_page: 200 }),
  call("DIGITALOCEAN_DROPLETS_LIST", { per_page: 200 }),
]);
const running = new Set(droplets.filter(({ status }) => status === "active").map(({ id }) => id));
return volumes
  .filter(({ droplet_ids }) => !droplet_ids?.some((id) => running.has(id)))
  .map(({ name, size_gigabytes }) => [name, size_gigabytes]);`,
    expected: ({ volumes, droplets }) =>
      volumes
        .filter(({ droplet_ids: [id] }) => !id || droplets.find((one) => one.id === id).status === "off")
        .map(({ name, size_gigabytes }) => [name, size_gigabytes]),
  },
  {
    name: "Incident responders",
    kind: "joins",
    provider: "slack",
    task: "Who are the three people who wrote the most messages in our incident-* channels in Slack?",
    rows: {
      SLACK_CONVERSATIONS_LIST: {
        searches: ["slack list channels", "slack conversations list"],
        args: ["limit"],
        reads: ["channels.id", "channels.name"],
        select: "{channels: channels[?starts_with(name, 'incident-')].{id: id, name: name}}",
      },
      SLACK_CONVERSATIONS_HISTORY: {
        searches: ["slack read messages in a channel", "slack conversation history"],
        args: ["channel", "limit"],
        reads: ["messages.user"],
      },
      SLACK_USERS_INFO: {
        searches: ["slack get a user's name", "slack user info"],
        args: ["user"],
        reads: ["user.real_name"],
      },
    },
    code: `const { channels } = await call("SLACK_CONVERSATIONS_LIST", { limit: 1000 });
const histories = await Promise.all(
  channels
    .filter(({ name }) => name.startsWith("incident-"))
    .map(({ id }) => call("SLACK_CONVERSATIONS_HISTORY", { channel: id, limit: 1000 })),
);
const counts = {};
for (const { user } of histories.flatMap(({ messages }) => messages)) counts[user] = (counts[user] ?? 0) + 1;
const top = Object.keys(counts).sort((a, b) => counts[b] - counts[a]).slice(0, 3);
return Promise.all(top.map(async (user) => [(await call("SLACK_USERS_INFO", { user })).user.real_name, counts[user]]));`,
    expected: ({ people, messages }) =>
      largest(
        people.map(({ id, real_name }) => [real_name, messages.filter(({ user }) => user === id).length]),
        3,
        ([, count]) => count,
      ),
  },
  {
    name: "A message's files",
    kind: "short",
    provider: "twilio",
    task: `What kinds of file came with the last text from +12019235161? Our Twilio account is AC${"a".repeat(32)}.`,
    rows: {
      TWILIO_LIST_MESSAGE: {
        searches: ["twilio list text messages from a number", "twilio list messages"],
        args: ["AccountSid", "From", "PageSize"],
        reads: ["messages.sid"],
      },
      TWILIO_LIST_MEDIA: {
        searches: ["twilio media attached to a message", "twilio list media"],
        args: ["AccountSid", "MessageSid"],
        reads: ["media_list.content_type"],
      },
    },
    code: `const AccountSid = "AC${"a".repeat(32)}";
const { messages } = await call("TWILIO_LIST_MESSAGE", { AccountSid, From: "+12019235161", PageSize: 1 });
const { media_list } = await call("TWILIO_LIST_MEDIA", { AccountSid, MessageSid: messages[0].sid });
return media_list.map(({ content_type }) => content_type);`,
    expected: ({ media }) => media.map((file) => file.content_type),
  },
];
