import type { RowDraft } from "../../kernel/row.js";
import type { Services } from "../../services.js";
import { chooseRow, Notifier } from "./notices/notifier.js";
import { notifyRows } from "./notices/rows.js";

/** The recipient and text reach the script as arguments, so neither can become AppleScript. */
const SEND_MESSAGE = [
  "on run {theHandle, theText}",
  'tell application "Messages" to send theText to participant theHandle of (first account whose service type is iMessage)',
  'return "sent"',
  "end run",
];

/** Ordinary rows that a new directory starts with. The owner may edit or delete them. */
export const STARTER_ROWS: RowDraft[] = [
  {
    key: "STRIPE_BALANCE",
    type: "http",
    target: "GET https://api.stripe.com/v1/balance",
    auth: "bearer:STRIPE_SECRET_KEY",
    ontology: "payments",
    provider: "stripe",
    content: [
      "# WHAT: Show the Stripe account's available and pending balance in each currency.",
      "# WHEN_TO_USE: someone asks how much money is in Stripe. It needs STRIPE_SECRET_KEY in the vault.",
      "# ARGS: none.",
      "# EX: [STRIPE_BALANCE][/STRIPE_BALANCE]",
      "# TESTS: a balance object.",
      "#   expect object == 'balance'",
    ].join("\n"),
  },
  {
    key: "IMSG_SEND",
    type: "fn",
    target: "exec",
    ontology: "messaging",
    provider: "apple",
    sensitive: true,
    content: [
      "# WHAT: Send an iMessage from the Mac that the server runs on.",
      "# WHEN_TO_USE: someone asks you to text a person. It needs macOS and a server started with --allow-exec.",
      "# ARGS: $1 = to - a phone number or Apple ID. $2 = text - the message.",
      "# EX: [IMSG_SEND]+15555550100|Running ten minutes late.[/IMSG_SEND]",
      "# TESTS: the word sent.",
      '#   expect contains "sent"',
      JSON.stringify(["osascript", ...SEND_MESSAGE.flatMap((line) => ["-e", line]), "--", "$1", "$2"]),
    ].join("\n"),
  },
];

export function start(services: Services) {
  const { store, notify, isCommand } = services;
  const notifier = new Notifier(services);
  return {
    rows: notifyRows(services, notifier),
    starterRows: STARTER_ROWS,
    async prepare() {
      if (notify && !isCommand) await store.transaction(({ db }) => chooseRow(db, notify));
    },
    chores: isCommand ? [] : [notifier.chore()],
    stop: () => notifier.stop(),
  };
}
