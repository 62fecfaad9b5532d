// Sends a panel's form as one call of a row, with whatever credential this tab has.
import { announce, closest, element } from "../../../../doors/web/browser/dom.js";
import { currentForm } from "../../../../doors/web/browser/forms.js";
import { showProblem } from "../../../../doors/web/browser/problems.js";
import { request, root } from "../../../../doors/web/browser/server.js";
import type { ActionResult, Publication, RefusalDetails } from "../../views.js";
import { type Call, callOf, rememberName, showForm } from "./fields.js";
import { loadPanel, refreshPage } from "./panels.js";

type Answer =
  | { ok: true; result: Partial<ActionResult>; receipt?: string }
  | ({ ok: false; error: string; message: string; fix: string } & RefusalDetails);

const STALE =
  "Nothing was changed, because someone else changed the text first. What you typed is kept: compare, then send it again.";

const HELD = "It is waiting for approval, and nothing has changed yet. It is made once it is approved.";

const GONE = "Nothing was changed. Copy what you typed, and load the article again.";

const ANNOUNCEMENTS: Record<string, string> = {
  BLOCK_COMMENT: "Your comment is posted.",
  BLOCK_VERDICT: "Your vote is counted.",
  BLOCK_SUGGEST: "Your suggestion is sent.",
};

/** The rows that take no credential are called at their own routes, since /api/dispatch wants one. */
const KEYLESS_ROUTES: Record<string, string> = {
  BLOCK_COMMENT: "/api/blocks/comment",
  BLOCK_VERDICT: "/api/blocks/verdict",
  BLOCK_SUGGEST: "/api/blocks/suggest",
};

export async function sendCall(form: HTMLFormElement): Promise<void> {
  showProblem(form);
  if (form.dataset.action === "reuse" && !form.querySelector(":checked"))
    throw new Error("Search for a block, and choose one of the matches.");
  const call = callOf(form);
  const consent = form.querySelector<HTMLElement>(".consent");
  const chosen = `${call.args.block_id} ${call.args.expected_hash}`;
  // Agreeing to publish one block is not agreeing to publish the next that is chosen.
  if (consent && consent.dataset.block !== chosen) call.args.publish = false;
  const answer = await dispatch(call);
  consent?.remove();
  const block = closest(form, ".block");
  const panel = closest(form, ".panel");
  if (!answer.ok) {
    if (answer.would_publish && call.key === "BLOCK_REUSE") {
      const request = consentTo(answer.would_publish);
      request.dataset.block = chosen;
      form.querySelector(".problem")?.before(request);
      throw new Error(`${answer.message} Tick the box if anyone may read it.`);
    }
    if (answer.error === "approval_required") throw new Error(HELD);
    if (answer.fate || answer.argument === "after") throw new Error(`${answer.message} ${GONE}`);
    if (answer.error !== "STALE" || !block) throw new Error(`${answer.message} ${answer.fix}`);
    await loadPanel(block);
    currentForm(form).querySelector<HTMLElement>("textarea, input, select, button")?.focus();
    throw new Error(STALE);
  }
  rememberName(call);
  form.reset();
  showForm(form, false);
  announce(announcementOf(call, answer.result));
  if (block && call.key in KEYLESS_ROUTES) {
    await loadPanel(block);
    block.querySelector<HTMLElement>(".panel")?.focus({ preventScroll: true });
  } else if (block?.dataset.url && ["BLOCK_DELETE", "BLOCK_MERGE", "BLOCK_COPY"].includes(call.key)) {
    // The block's own page has ceased to exist.
    return location.assign(block.dataset.url.replace(/\/blocks\/[^/]+$/, ""));
  } else {
    // One's own change is no news when the panel is next opened.
    panel?.removeAttribute("data-hash");
    await refreshPage();
  }
  if (call.key === "BLOCK_SUGGEST") currentForm(form).after(receiptNotice(answer.receipt));
}

async function dispatch(call: Call): Promise<Answer> {
  const route = KEYLESS_ROUTES[call.key];
  const body = JSON.stringify(route ? call.args : call);
  const response = await request(root + (route ?? "/api/dispatch"), { method: "POST", body });
  const answer = await response.json().catch(() => {
    throw new Error(`The server answered ${response.status}. What you typed is still here: try again.`);
  });
  return route ? { ...answer, result: answer } : answer;
}

function announcementOf({ key }: Call, result: Partial<ActionResult>): string {
  const slugs = result.articles?.map(({ slug }) => slug) ?? [];
  const parted = new Set(result.unshared?.flatMap(({ articles }) => articles));
  const sharing = parted.size > 0 ? ` No longer shared with ${[...parted].join(", ")}.` : "";
  return (
    ANNOUNCEMENTS[key] ??
    (slugs.length > 0 ? `Saved in ${slugs.join(", ")}.${sharing}` : "Nothing needed changing.")
  );
}

/** All that a reuse would make public, with the box by which to agree. */
function consentTo({ content, definitions, images }: Publication): HTMLElement {
  const all = [content, definitions, ...images.map((path) => `Image: ${path}`)].filter(Boolean);
  const box = element("input", { type: "checkbox", name: "publish" });
  return element(
    "div",
    { className: "consent" },
    element("pre", { className: "excerpt", dir: "auto", tabIndex: 0 }, all.join("\n\n")),
    element("label", { className: "choice" }, box, element("span", {}, "Publish all of this")),
  );
}

/** It stays in view, because a visitor cannot look the receipt up again. */
function receiptNotice(receipt: string | undefined): HTMLElement {
  const link = element("a", { href: `${root}/api/blocks/proposals/${receipt}` }, "its receipt");
  const text = element(
    "p",
    {},
    "The owner will review your suggestion. Keep ",
    link,
    " to see what is decided.",
  );
  return element("div", { className: "notice", role: "status" }, text);
}
