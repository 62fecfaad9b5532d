// Runs the action that a form names, and answers with what the browser is to do.
import { html } from "hono/html";
import { GrammarError } from "../../kernel/errors.js";
import type { Visit } from "../http/entrance.js";
import { respond } from "../http/io.js";
import { Unagreed } from "./agreement.js";
import type { Content } from "./layout.js";
import type { Action, Effect, Guarded, PageContext, Pages } from "./page.js";
import { fieldsOf, type PageParts, pageContextOf } from "./page-context.js";
import { heldNotice } from "./parts.js";
import { problemOf } from "./problems.js";
import { meets, notSignedIn, opens, requireReach, withinReach } from "./reach.js";
import { Submission } from "./submission.js";

export interface ActionRoute {
  features: Pages[];
  act: Guarded<Action>;
  /** Visitors may send it, and what it shows may hold rendered Markdown. */
  isPublic: boolean;
}

interface Outcome extends Effect {
  /** A question's markup, and the ids to send back as agreement. */
  question?: Content;
  agreed?: string[];
  /** It is not known whether the write ran, so the form must keep its key. */
  unsettled?: boolean;
  wrote?: boolean;
}

export async function serveAction(
  parts: PageParts,
  { features, act, isPublic }: ActionRoute,
  visit: Visit,
): Promise<Response> {
  const submission = new Submission(parts, visit.callOptions);
  const context = pageContextOf(parts, visit, submission);
  if (context.kind === "anonymous" && !isPublic) throw notSignedIn();
  const fields = fieldsOf(await visit.readBody());
  const isAnyones = isPublic && (await meets(context.asVisitor(), act.needs));
  const own: Outcome = await (isAnyones ? Promise.resolve() : requireReach(context, act))
    .then(() => act(context, fields))
    .catch((error) => outcomeOf(context, error));
  const lost = await submission.lostAnswer();
  const outcome = lost ? { problem: { message: lost }, refresh: true, wrote: true } : own;
  // The page that follows may be beyond the reach of one who could still act.
  if (outcome.goto && context.kind === "token" && !(await opens(context, features, outcome.goto)))
    outcome.goto = context.link("");
  const markup = async (content: Content): Promise<string | undefined> =>
    content
      ? String(await html`${isPublic ? content : await withinReach(context, features, content)}`)
      : undefined;
  return respond({
    ok: true,
    wrote: submission.wrote,
    ...outcome,
    show: await markup(outcome.show),
    offer: await markup(outcome.offer),
    question: await markup(outcome.question),
  });
}

function outcomeOf(context: PageContext, error: unknown): Outcome {
  if (error instanceof Unagreed) return { question: error.markup, agreed: error.agreed };
  if (!(error instanceof GrammarError)) throw error;
  const { code, details } = error;
  // A call that waits for approval has not failed. The form keeps what was typed, in case it is denied.
  if (code === "approval_required") return { show: heldNotice(context, String(details.receipt)) };
  if ("first_receipt" in details || details.database_down) return { unsettled: true };
  return { problem: problemOf(error), refresh: code === "STALE", repeatable: true };
}
