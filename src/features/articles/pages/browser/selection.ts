import { announceFailure, closest, element } from "../../../../doors/web/browser/dom.js";
import { openFold, openPanel } from "./panels.js";

const OFFERS = { comment: "Comment", edit: "Edit", isolate: "Make it a block" };
const GAP_PX = 10;
const LONGEST_SOUGHT = 2000;
/** What Markdown puts between the characters that a reader sees. */
const MARKUP = String.raw`(?:\]\([^)\s]*\)|[\s*_~\x60>[\\])*`;

/** Where rendered text stands in its Markdown. */
function locate(selected: string, source: string): [number, number] | undefined {
  const exact = source.indexOf(selected);
  if (exact >= 0) return [exact, exact + selected.length];
  if (selected.length > LONGEST_SOUGHT) return undefined;
  const characters = [...selected.replace(/[\s*_~`>[\\]/g, "")];
  const match = new RegExp(
    characters.map((each) => each.replace(/[$()+.?\]^{|}]/, "\\$&")).join(MARKUP),
  ).exec(source);
  return match ? [match.index, match.index + match[0].length] : undefined;
}

async function actOn(block: HTMLElement, action: string, selected: string): Promise<void> {
  await openPanel(block);
  const fold = block.querySelector<HTMLElement>(`[data-fold="${action}"]`);
  const field = fold?.querySelector("textarea");
  if (!fold || !field) return;
  openFold(fold);
  if (action === "comment") field.value += `${field.value && "\n\n"}“${selected}”\n\n`;
  else field.setSelectionRange(...(locate(selected, field.value) ?? [0, 0]));
}

/** Offers a few actions beside text that is selected within one block. */
export function watchSelection(): void {
  const bar = element("div", { className: "selection-bar", role: "group", ariaLabel: "Selected text" });
  // A press would otherwise clear the selection before the click arrives.
  bar.addEventListener("mousedown", (event) => event.preventDefault());
  document.addEventListener("selectionchange", () => {
    if (bar.contains(document.activeElement)) return;
    const selection = getSelection();
    const selected = selection?.toString().trim();
    const range = selected && selection?.rangeCount ? selection.getRangeAt(0) : undefined;
    const prose = closest(range?.startContainer ?? null, ".block > .prose");
    const block = prose?.parentElement;
    // A triple click ends at the very start of whatever follows.
    const staysWithin = range && (prose?.contains(range.endContainer) || range.endOffset === 0);
    if (!selected || !block || !staysWithin) return bar.remove();
    const allowed = closest(block, "[data-allowed]")?.dataset.allowed?.split(" ") ?? [];
    const offers = Object.entries(OFFERS).filter(
      ([action]) =>
        allowed.includes(`BLOCK_${action.toUpperCase()}`) ||
        (action !== "comment" && allowed.includes("BLOCK_SUGGEST")),
    );
    if (offers.length === 0) return bar.remove();
    bar.replaceChildren(
      ...offers.map(([action, label]) => {
        const onclick = (): void => {
          bar.remove();
          actOn(block, action, selected).catch(announceFailure);
        };
        const suggests = action === "edit" && !allowed.includes("BLOCK_EDIT");
        return element("button", { type: "button", onclick }, suggests ? "Suggest an edit" : label);
      }),
    );
    prose.after(bar);
    const [text, frame] = [
      range.getBoundingClientRect(),
      (bar.offsetParent ?? block).getBoundingClientRect(),
    ];
    bar.style.top = `${Math.min(text.bottom, frame.bottom) - frame.top + GAP_PX}px`;
    bar.style.left = `${Math.max(0, Math.min(text.left - frame.left, frame.width - bar.offsetWidth))}px`;
  });
}
