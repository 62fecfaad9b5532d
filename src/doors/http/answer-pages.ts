// A person who opens a link gets a page, where a program that fetches it gets JSON.
import type { Context } from "hono";
import { html } from "hono/html";
import { type Answer, errorOf, type Failure, statusOfAnswer } from "../../kernel/answer.js";
import type { ErrorCode } from "../../kernel/errors.js";
import { type Content, rootOf, serveDocument } from "../web/layout.js";
import { code } from "../web/parts.js";
import { problemOf } from "../web/problems.js";

/** Models' fetchers accept HTML too. Over plain HTTP a browser sends no `Sec-Fetch-Dest`, and asks for an upgrade. */
export const isOpenedInBrowser = ({ req }: Context): boolean =>
  req.method === "GET" &&
  /text\/html/.test(req.header("accept") ?? "") &&
  (req.header("sec-fetch-dest") === "document" || req.header("upgrade-insecure-requests") === "1");

const ASK_AGAIN = "Ask whoever sent it for a new one.";
const DEAD_LINKS: Partial<Record<ErrorCode, string>> = {
  revoked: `It has been revoked. ${ASK_AGAIN}`,
  token_expired: `It has expired. ${ASK_AGAIN}`,
  token_exhausted: `It has been used as often as it may be. ${ASK_AGAIN}`,
  unauthorized: `This server does not accept it. Check that it was copied whole. ${ASK_AGAIN}`,
};

function wordsOf(failure: Failure): [title: string, text: string] {
  const { error, ran } = failure;
  const dead = DEAD_LINKS[error];
  if (dead) return ["This link does not work", dead];
  if (error === "approval_required")
    return ["Waiting for approval", "Nothing has happened yet. It will be done once the owner approves."];
  if (error === "STALE")
    return ["Nothing was done", "What this link is about has changed since the link was made."];
  const { message, followsLabel } = problemOf(errorOf(failure));
  const title = ran ? "It failed" : error === "not_found" ? "Not found" : "Nothing was done";
  return [title, followsLabel ? `A part of this link ${message}` : message];
}

/** `whenDone` is the row's own sentence for a success. A model that drives a browser finds the answer on the page. */
export function answerPage(baseUrl: string, answer: Answer, whenDone?: string): Promise<Response> {
  const [title, text]: [string, Content] = !answer.ok
    ? wordsOf(answer)
    : [whenDone ?? "Done", whenDone && "You can close this page."];
  return serveDocument({
    root: rootOf(baseUrl),
    look: "reader",
    title: `${title} · grammar`,
    head: html`<meta name="robots" content="noindex, nofollow">`,
    body: html`<main class="alone"><h1>${title}</h1>${text ? html`<p>${text}</p>` : answer.ok && code(answer.result)}
<details class="quiet"><summary>The answer as a program gets it</summary>${code(answer)}</details></main>`,
    withoutScript: true,
    status: statusOfAnswer(answer),
  });
}
