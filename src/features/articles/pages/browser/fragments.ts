const ID_PREFIX = "user-content-";

const comparable = (id: string): string => id.replace(ID_PREFIX, "").toLowerCase();

function follow(): void {
  if (location.hash === "" || document.querySelector(":target")) return;
  let wanted: string;
  try {
    wanted = comparable(decodeURIComponent(location.hash.slice(1)));
  } catch {
    return;
  }
  [...document.querySelectorAll(".prose :is([id], a[name])")]
    .find((target) => comparable(target.id || (target.getAttribute("name") ?? "")) === wanted)
    ?.scrollIntoView();
}

/** An address from elsewhere names a heading as GitHub would: without the prefix, and in any case. */
export function followFragments(): void {
  follow();
  addEventListener("hashchange", follow);
}
