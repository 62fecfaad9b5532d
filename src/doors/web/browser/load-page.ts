// Fills an empty page with the same address, fetched with the session's proof. This is a classic script that blocks
// the parser, so that the browser treats the result as the page itself: anchors, scrolling and Back work as usual.

const proofHeader = ["x-session-proof", localStorage.getItem("grammar-proof") ?? "none"] as const;

function writePage(): void {
  const request = new XMLHttpRequest();
  request.open("GET", location.href, false);
  request.setRequestHeader(...proofHeader);
  request.send();
  const type = request.getResponseHeader("content-type") ?? "";
  if (type.startsWith("text/html")) document.write(request.responseText);
  else if (type.startsWith("image/")) writeAlone(Object.assign(new Image(), { src: location.href }));
  else writeAlone(request.responseText);
}

function writeAlone(content: Node | string): void {
  document.write('<link rel="icon" href="data:,"><body>');
  document.body.append(content);
}

/** A browser fetches an image without the proof. A `data:` address, unlike a blob's, gives an SVG no origin. */
async function loadPrivateImage(image: HTMLImageElement): Promise<void> {
  const response = await fetch(image.src, { headers: [[...proofHeader]], redirect: "error" });
  if (!response.ok) return;
  const reader = new FileReader();
  reader.addEventListener("load", () => image.setAttribute("src", String(reader.result)));
  reader.readAsDataURL(await response.blob());
}

document.addEventListener(
  "error",
  ({ target }) => {
    if (!(target instanceof HTMLImageElement)) return;
    // An article's author chooses the address, so the proof goes only to the route that serves images.
    const { origin, pathname } = new URL(target.src, location.href);
    if (origin === location.origin && /\/a\/[^/]+\/images\/[^/]+$/.test(pathname))
      void loadPrivateImage(target);
  },
  { capture: true },
);

try {
  writePage();
} catch {
  writeAlone("The server did not answer. Reload the page.");
}
