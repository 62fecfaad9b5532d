import { useToken } from "./credentials.js";
import { announce, announceFailure, closest, element } from "./dom.js";
import { callOf, rememberName, showForm } from "./fields.js";
import { announcementOf, consentTo, type Publication, reportOf } from "./outcomes.js";
import { loadPanel, refreshPage } from "./panels.js";
import { dispatch, KEYLESS_ROUTES } from "./server.js";

const STALE =
  "Nothing was changed, because someone else changed the text first. What you typed is kept: compare, then send it again.";

const GONE = "Nothing was changed. Copy what you typed, and load the article again.";

export async function submit(form: HTMLFormElement): Promise<void> {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  form.querySelector(".problem")?.replaceChildren();
  try {
    await (form.dataset.action === "token" ? useToken(form) : send(form));
  } catch (error) {
    const problem = current(form).querySelector(".problem");
    if (error instanceof Error && problem?.checkVisibility()) problem.textContent = error.message;
    else announceFailure(error);
  } finally {
    form.ariaBusy = null;
  }
}

/** The form itself, or the one that has taken its place. */
const current = (form: HTMLElement): HTMLElement => document.getElementById(form.id) ?? form;

async function send(form: HTMLFormElement): Promise<void> {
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
    const refusal: typeof answer & { would_publish?: Publication; fate?: string; argument?: string } = answer;
    if (refusal.would_publish && call.key === "BLOCK_REUSE") {
      const request = consentTo(refusal.would_publish);
      request.dataset.block = chosen;
      form.querySelector(".problem")?.before(request);
      throw new Error(`${answer.message} Tick the box if anyone may read it.`);
    }
    if (refusal.fate || refusal.argument === "after") throw new Error(`${answer.message} ${GONE}`);
    if (answer.error !== "STALE" || !block) throw new Error(`${answer.message} ${answer.fix}`);
    await loadPanel(block);
    current(form).querySelector<HTMLElement>("textarea, input, select, button")?.focus();
    throw new Error(STALE);
  }
  rememberName(call);
  // Tags that were refused are mended in the pasted text.
  if (call.key !== "REVIEW_PASTE") form.reset();
  if (form.dataset.folded !== undefined) showForm(form, false);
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
  const report = reportOf(call, answer);
  if (report) current(form).after(element("div", { className: "notice", role: "status" }, ...report));
}
