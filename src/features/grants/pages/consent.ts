import { html } from "hono/html";
import { actionForm, button, input } from "../../../doors/web/forms.js";
import type { Action, PageContext, Pages, Screen } from "../../../doors/web/page.js";
import { PATHS } from "../protocol.js";

async function consentScreen(context: PageContext): Promise<Screen> {
  const request = new URL(context.relink({}), context.baseUrl).search;
  const asked = await context.read("GRANT_REQUEST", { request });
  return {
    title: "Connect a client",
    main: html`${actionForm({ id: "consent", action: "grant-allow", fixed: { request }, fields: input("name", "Name", { value: asked.name }), buttons: button("Allow") })}`,
  };
}

const allow: Action = async (context, fields) => {
  const { redirect } = await context.call("GRANT_ALLOW", {
    request: fields.text("request"),
    scope: ["read"],
  });
  return { goto: redirect };
};

export const pages: Pages = {
  section: "tokens",
  screens: {},
  aliases: { [PATHS.authorize]: consentScreen },
  actions: { "grant-allow": allow },
};
