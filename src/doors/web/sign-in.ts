import { html } from "hono/html";
import { button, input } from "./forms.js";
import { card, copyable } from "./parts.js";
import type { Screen } from "./screen.js";

export const SIGN_IN: Screen = {
  title: "Sign in",
  lead: "The console is the owner’s.",
  main: html`<div class="narrow">${card("From a terminal", copyable("This opens a signed-in page", "grammar open"))}
${card(
  "Or with the owner key",
  html`<form class="stack" method="dialog" data-sign-in>${input("key", "Owner key", {
    type: "password",
    required: true,
    hint: html`<code>grammar key</code> prints it. The browser keeps a session, and never the key.`,
  })}<div class="problem" role="alert"></div><div class="row">${button("Sign in", { look: "primary" })}</div></form>`,
)}</div>`,
};
