import { html } from "hono/html";
import { actionForm, button, checkbox, input } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { card, facts, time } from "../../../doors/web/parts.js";
import { refusal, reword } from "../../../doors/web/problems.js";
import { GrammarError } from "../../../kernel/errors.js";
import { EFFECTS } from "../../../kernel/row.js";
import { counted } from "../../../util/wording.js";
import type { Report } from "../merge.js";
import { titleOf, whyNoCopy, whyNotFetchable } from "../openapi/origin.js";
import type { OriginView } from "../rows/origins.js";
import { removeOnceAgreed } from "./removal.js";
import { importReport, isDryRun, SYNC_BUTTONS, secretsToSet, shortList } from "./report.js";

export async function descriptionScreen(context: PageContext): Promise<Screen> {
  const { origins } = await context.read("DIR_ORIGINS");
  const origin = origins.find(({ source }) => source === context.query("source"));
  if (!origin)
    throw new GrammarError("not_found", "No such description is remembered.", "Choose one from Upstreams.");
  const { source, provider, locations, base_url, auth, tier, ontology, rows, synced_at } = origin;
  const details = facts({
    Rows: html`<a href="${context.link("directory", { provider })}">${counted(rows, "row")}</a>`,
    Synced: synced_at && time(synced_at),
    "Read from": shortList(locations, (url) => html`<code>${url}</code>`),
    "Base URL": base_url && html`<code>${base_url}</code>`,
    Auth: auth && html`<code>${auth}</code>`,
    Tier: tier,
    Job: ontology,
  });
  const url = locations.length === 1 && !whyNotFetchable(origin) ? locations[0] : undefined;
  const again = context.link("import", {
    provider,
    source: titleOf(origin),
    url,
    base_url,
    auth,
    tier,
    ontology,
  });
  const removal = actionForm({
    id: "remove",
    action: "description-remove",
    fixed: { provider, source },
    fields: html`<p class="quiet">To keep its rows as they are and never sync them again, forget it instead.</p>`,
    buttons: [
      button("Remove with its rows", { look: "danger" }),
      button("Forget it", { choice: "forget", confirm: "Stop syncing it?" }),
    ],
  });
  return {
    title: `${provider} · ${titleOf(origin)}`,
    lead: "An imported API description. Its rows change only when you sync it.",
    trail: [["Upstreams", context.link("upstreams")]],
    main: html`<div class="narrow">${card("Details", details, html`<a href="${again}">Import with other settings</a>`)}${card("Sync", syncForm(origin))}
<details><summary>Remove it</summary><div class="card">${removal}</div></details></div>`,
  };
}

function syncForm(origin: OriginView): Content {
  const obstacle = whyNotFetchable(origin);
  if (obstacle && whyNoCopy(origin))
    return html`<p>${obstacle} ${whyNoCopy(origin)} Run <code>grammar sync ${origin.provider}</code> where its files are.</p>`;
  return actionForm({
    id: "sync",
    action: "description-sync",
    fixed: { source: origin.source },
    ifTooLarge: "Sync it with the command `grammar import openapi FILE --provider NAME`.",
    fields: obstacle
      ? input("file", "Its new version", { type: "file", required: true, hint: obstacle })
      : html`<p class="quiet">Fetches it again, and keeps what was edited here.</p>`,
    buttons: SYNC_BUTTONS,
  });
}

export const syncDescription: Action = async (context, fields) => {
  const isAccepting = fields.text("choice") === "accept";
  const ticked = fields.all("effect").flatMap((value) => {
    const [key = "", written] = value.split(" ");
    return EFFECTS.filter((effect) => effect === written).map((effect) => [key, effect] as const);
  });
  if (isAccepting && ticked.length === 0) throw refusal("Tick the effects to accept.");
  const dry_run = isDryRun(fields);
  const report = await context
    .call("DIR_ORIGIN_SYNC", {
      source: fields.text("source"),
      text: fields.has("file") ? fields.text("file") : undefined,
      accept: isAccepting ? Object.fromEntries(ticked) : undefined,
      dry_run,
    })
    .catch(reword({ text: { field: "file" }, otherwise: { field: "file" } }));
  return {
    show: [
      importReport(context, report, report.provider, dry_run, "Synced"),
      heldEffects(report),
      secretsToSet(context, report.missing_secrets),
    ],
    refresh: true,
    repeatable: true,
  };
};

/** Each box names the effect that was shown, so a description that has moved on since gets no other. */
function heldEffects({ kept }: Report): Content {
  const boxes = kept.flatMap(({ key, held_effect }) =>
    held_effect
      ? checkbox("effect", html`<span class="key">${key}</span> becomes ${held_effect}`, {
          value: `${key} ${held_effect}`,
        })
      : [],
  );
  return (
    boxes.length > 0 &&
    html`<h3>Held changes</h3><p class="quiet">A weaker effect lets more tokens call a row without asking you.</p>${boxes}
<div class="row">${button("Sync, and accept the ticked effects", { choice: "accept" })}</div>`
  );
}

export const removeDescription: Action = async (context, fields) => {
  const [provider, source] = [fields.text("provider"), fields.text("source")];
  if (fields.text("choice") !== "forget")
    return removeOnceAgreed(context, fields, provider, (options) =>
      context.call("DIR_ORIGIN_DELETE", { provider, source, with_rows: true, ...options }),
    );
  await context.call("DIR_ORIGIN_DELETE", { provider, source });
  return { notice: "It is no longer synced. Its rows stay.", goto: context.link("upstreams") };
};
