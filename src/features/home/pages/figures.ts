import { html } from "hono/html";
import type { Content } from "../../../doors/web/layout.js";
import type { PageContext, Query } from "../../../doors/web/page.js";
import { meets } from "../../../doors/web/reach.js";
import type { Period } from "./chart.js";

/** Links a figure to the list of just those receipts that it counts. */
export type FigureLink = (label: Content, counted: "calls" | "failures", filter?: Query) => Content;

/** One who may read the figures but not others' receipts would find fewer in the list, and so gets no link. */
export async function figureLinks(context: PageContext, within: Period): Promise<FigureLink> {
  const seesAllCalls = await meets(context, ["AUDIT_LIST", "AUDIT_NAMES"]);
  return (label, counted, filter) =>
    seesAllCalls
      ? html`<a dir="auto" href="${context.link("receipts", { counted, within, ...filter })}">${label}</a>`
      : label;
}
