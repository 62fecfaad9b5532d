import { html } from "hono/html";
import type { Difference } from "../mcp/entries.js";
import type { Html } from "../../../doors/web/layout.js";
import { differences } from "../../../doors/web/wording.js";
import { badge, jsonToApprove, rowLink } from "../../../doors/web/parts.js";
import type { Desk } from "../../../doors/web/screen.js";

const textOf = (tool: Difference["before"]): string => (tool ? jsonToApprove(tool) : "");

export const heldChange = (desk: Desk, { key, change, before, after }: Difference): Html =>
  html`<h3>${before ? rowLink(desk, key) : html`<span class="key">${key}</span>`} ${badge(change)}</h3>${differences(textOf(before), textOf(after))}`;
