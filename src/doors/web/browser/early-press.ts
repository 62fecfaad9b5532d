// A page shows before its modules have loaded, so a button that is pressed meanwhile is pressed again when they have
// run. This is a classic script, which comes before anything that can be pressed.
{
  let pressed: HTMLButtonElement | undefined;

  const hold = (event: MouseEvent): void => {
    const button = event.target instanceof Element && event.target.closest("button");
    // A popover needs no script.
    if (!button || button.hasAttribute("popovertarget")) return;
    event.preventDefault();
    pressed = button;
  };

  document.addEventListener("click", hold);
  document.addEventListener("DOMContentLoaded", () => {
    document.removeEventListener("click", hold);
    // The press was not for a draft that has been put back since.
    if (!pressed?.form?.querySelector(":scope > .draft")) pressed?.click();
  });
}
