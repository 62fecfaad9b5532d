// A visitor has no account, so the browser remembers which suggestions it has sent.
import { afterAction } from "../../../../doors/web/browser/actions.js";

const SENT = "grammar-suggestions";
/** As many as BLOCK_OWN_PROPOSALS takes. */
const MOST_KEPT = 50;

const idsIn = (list: string | null): string[] => list?.split(".").filter(Boolean) ?? [];
const listOf = (ids: string[]): string => [...new Set(ids)].slice(0, MOST_KEPT).join(".");

export function rememberSuggestions(): void {
  const sent = (): string[] => idsIn(localStorage.getItem(SENT));
  const offerList = () => document.documentElement.classList.toggle("has-suggested", sent().length > 0);
  afterAction((_form, { show = "" }) => {
    const [, id] = /data-suggestion="(\w+)"/.exec(show) ?? [];
    if (id) localStorage.setItem(SENT, listOf([id, ...sent()]));
    offerList();
  });
  offerList();
  if (!document.querySelector("main > [data-own-suggestions]")) return;
  const named = idsIn(new URLSearchParams(location.search).get("ids"));
  if (sent().some((id) => !named.includes(id))) location.replace(`?ids=${listOf([...sent(), ...named])}`);
}
