import { PRIVATE_HEADERS } from "../../../doors/http/io.js";
import type { PageContext } from "../../../doors/web/screen.js";
import type { Image } from "../views.js";

/** An SVG that is opened by itself is a document, so it gets no script and no origin. */
const POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; sandbox";

export async function serveImage({ readUntyped, param }: PageContext): Promise<Response> {
  const { base64, mime_type } = await readUntyped<Image>("ARTICLE_IMAGE_GET", {
    slug: param("slug"),
    path: param("path"),
  });
  return new Response(Buffer.from(base64, "base64"), {
    headers: { ...PRIVATE_HEADERS, "content-type": mime_type, "content-security-policy": POLICY },
  });
}
