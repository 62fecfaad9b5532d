import { html } from "hono/html";
import { fieldRow, filterForm, input } from "../../../doors/web/forms.js";
import { lineChanges } from "../../../doors/web/line-changes.js";
import type { PageContext, Screen } from "../../../doors/web/page.js";
import { badge, card, empty, pager, region, table, time } from "../../../doors/web/parts.js";
import { namesOf } from "../../../doors/web/row-views.js";
import { counted } from "../../../util/wording.js";
import { deletedNotice, findObject, objectAddress, objectScreen } from "./object.js";

const PAGE = 50;

export async function historyScreen(context: PageContext): Promise<Screen> {
  const { path, total, versions, next } = await context.read("OBJECT_HISTORY", {
    path: context.query("path") ?? "",
    limit: PAGE,
    cursor: context.query("cursor"),
  });
  if (total === 0)
    return objectScreen(
      context,
      path,
      "history",
      empty("No versions yet", "Saving it in the editor makes the first."),
    );
  const nameOf = await namesOf(
    context,
    versions.map(({ actor }) => actor),
  );
  const [latest] = versions;
  const list = table("Versions, newest first", versions, [
    {
      label: "Version",
      cell: ({ version, deleted }) =>
        deleted
          ? html`${version} ${badge("deleted", "bad")}`
          : html`<a href="${objectAddress(context, "content", path, { version })}">Version ${version}</a>`,
    },
    {
      label: "Written by",
      look: ["wide"],
      cell: ({ actor, receipt }) =>
        receipt
          ? html`<a href="${context.link(["receipts", receipt])}">${nameOf(actor ?? "")}</a>`
          : "found as it was",
    },
    { label: "Size", look: ["number", "minor"], cell: ({ bytes }) => counted(bytes, "byte") },
    { label: "When", look: ["minor"], cell: ({ at }) => time(at) },
    {
      label: "Compare",
      cell: ({ version }) =>
        html`<a href="${objectAddress(context, "changes", path, { from: version - 1, to: version })}" aria-label="Changes in version ${version}">Changes</a>`,
    },
  ]);
  return objectScreen(context, path, "history", [
    latest?.deleted && latest.version === total && deletedNotice(context, path, latest),
    html`<div class="card">${list}${pager(context, next, counted(total, "version"))}</div>`,
  ]);
}

export async function changesScreen(context: PageContext): Promise<Screen> {
  const { path, total } = await context.read("OBJECT_HISTORY", {
    path: context.query("path") ?? "",
    limit: 1,
  });
  const to = Number(context.query("to") ?? total);
  const from = Number(context.query("from") ?? to - 1);
  const textAt = async (version: number): Promise<string> =>
    version === 0 ? "" : ((await findObject(context, path, version))?.content ?? "");
  const areKept = [from, to].every(
    (version) => Number.isInteger(version) && version >= 0 && version <= total,
  );
  const changes = areKept
    ? card(
        `From ${from === 0 ? "nothing" : `version ${from}`} to version ${to}`,
        lineChanges(await textAt(from), await textAt(to)),
      )
    : empty("There is no such version", `It has ${counted(total, "version")}.`);
  const choice = fieldRow(
    input("from", "From version", { type: "number", value: String(from) }),
    input("to", "To version", { type: "number", value: String(to) }),
  );
  const screen = objectScreen(context, path, "history", [
    filterForm(context, "objects/changes", html`<input type="hidden" name="path" value="${path}">${choice}`),
    region("changes", changes),
  ]);
  return { ...screen, costly: true };
}
