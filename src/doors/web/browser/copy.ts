import { announce } from "./dom.js";

/** A page served over plain HTTP to another machine has no clipboard, so there the text is only selected. */
export async function copy(button: HTMLElement): Promise<void> {
  const source = button.closest(".copyable")?.querySelector("pre") as HTMLElement;
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    announce("Copied.");
  } catch {
    getSelection()?.selectAllChildren(source);
    announce("The text is selected. Copy it with Ctrl+C or ⌘C.");
  }
}
