// Carries a login's sealed ticket, in this tab, from the form that began it to the page that the provider sends back to.
import { afterAction } from "../../../../doors/web/browser/actions.js";

const TICKET = "grammar-login";

afterAction((form) => {
  const ticket = form.querySelector<HTMLElement>("[data-ticket]");
  if (ticket) sessionStorage.setItem(TICKET, JSON.stringify(ticket.dataset));
});

const finish = document.querySelector<HTMLFormElement>("[data-action=vault-login-finish]");
if (finish) {
  const values = { ...JSON.parse(sessionStorage.getItem(TICKET) ?? "{}"), callback: location.href };
  sessionStorage.removeItem(TICKET);
  for (const field of finish.querySelectorAll("input")) field.value = values[field.name] ?? "";
  finish.requestSubmit();
}
