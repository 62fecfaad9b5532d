import { closest, element, fill } from "./dom.js";

/** Shows an action's question. Nothing else can be touched meanwhile, so a yes is to the form as it was sent. */
export function ask(markup: string): Promise<boolean> {
  const dialog = element("dialog", { className: "question" });
  dialog.setAttribute("aria-labelledby", "question");
  fill(dialog, markup);
  dialog.addEventListener("click", ({ target, detail }) => {
    const button = closest<HTMLButtonElement>(target, ".question > .row > button");
    // Half of a double click must not answer it.
    if (button && detail < 2) dialog.close(button.value);
  });
  // Nor must a key that is still held.
  dialog.addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  });
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "agree");
    }),
  );
}
