import type { RowKey } from "../capability.js";

const rows = (...keys: RowKey[]): string => `rows:${keys.join(",")}`;

const VIEWING = [
  rows("AUDIT_LIST", "AUDIT_NAMES", "AUDIT_STATS", "RECEIPT_CHECK", "RECEIPT_TREE"),
  rows("DIR_BROWSE", "WORK_GET", "WORK_LIST"),
  rows("ARTICLE_GET", "ARTICLE_IMAGE_GET", "ARTICLE_LIST"),
  rows("BLOCK_COMMENTS", "BLOCK_GET", "BLOCK_GRAPH", "BLOCK_HISTORY", "BLOCK_SEARCH"),
];

/**
 * Ready-made scopes for people. A token stores the terms and not the name, so no upgrade widens it. Each row is named:
 * a broader term would reach the workspace's files, or imported rows with the owner's accounts.
 */
export const PRESETS = {
  viewer: {
    about: "Reads tasks and articles, and sees who called what, without arguments or results.",
    terms: VIEWING,
  },
  member: {
    about: "A viewer who also adds tasks, edits articles and reviews what critics suggest.",
    terms: [
      ...VIEWING,
      // A task's tests run on its creator's authority, so a member needs one that runs no command.
      rows("TASK_CREATE", "TASK_RELEASE", "TASK_RETRY", "TASK_REVISE", "TASK_SUPERSEDE", "ECHO"),
      // The rows that take a whole article can also publish it.
      rows("BLOCK_COPY", "BLOCK_DELETE", "BLOCK_EDIT", "BLOCK_INSERT", "BLOCK_ISOLATE", "ARTICLE_IMAGE_PUT"),
      rows("BLOCK_CONSTITUTION", "BLOCK_MERGE", "BLOCK_MOVE", "BLOCK_REUSE", "BLOCK_SPLIT"),
      rows("BLOCK_COMMENT", "BLOCK_PROPOSAL", "BLOCK_SUGGEST", "BLOCK_VERDICT"),
      rows("REVIEW_ACCEPT", "REVIEW_INBOX", "REVIEW_LIST", "REVIEW_REJECT", "REVIEW_REPLY", "REVIEW_RESOLVE"),
    ],
  },
  approver: {
    about: "A viewer who also approves or denies others’ held calls, and cannot make them.",
    terms: [...VIEWING, rows("RECEIPT_APPROVE", "RECEIPT_DENY"), "decide:act"],
  },
} satisfies Record<string, { about: string; terms: string[] }>;

const NAMED = Object.entries(PRESETS);

export const expandPresets = (terms: string[]): string[] =>
  terms.flatMap((term) => NAMED.find(([name]) => name === term.toLowerCase())?.[1].terms ?? term);

export const presetsIn = (terms: string[]): typeof NAMED =>
  NAMED.filter(([, preset]) => preset.terms.every((term) => terms.includes(term)));

/** The same scope as a person would write it, with each preset that it holds by name. */
export function scopeText(terms: string[]): string {
  const held = presetsIn(terms);
  const rest = terms.filter((term) => !held.some(([, preset]) => preset.terms.includes(term)));
  const names = held.map(([name]) => name).filter((name) => name !== "viewer" || held.length === 1);
  return [...names, ...rest].join(" ");
}
