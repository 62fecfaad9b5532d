import { html } from "hono/html";
import { PRIVATE_HEADERS } from "../../../doors/http/io.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, PageContext } from "../../../doors/web/page.js";
import { refusal } from "../../../doors/web/problems.js";
import { ifOutOfReach } from "../../../doors/web/reach.js";
import { sha256 } from "../../../kernel/hash.js";

/** How each kind of file starts, read as Latin-1. A file's own name may say anything. */
const SIGNATURES = Object.entries({
  png: /^\x89PNG\r\n/,
  jpg: /^\xff\xd8\xff/,
  gif: /^GIF8[79]a/,
  webp: /^RIFF.{4}WEBP/s,
  avif: /^.{4}ftypavi[fs]/s,
  svg: /^(?:\xef\xbb\xbf)?\s*(?!<!doctype html)(?:<[?!].*)?<svg[\s>]/is,
});
const SIGNATURE_BYTES = 8192;
const HASH_IN_NAME = 16;

/** A button for a form whose text area `field` holds Markdown. With it, that area also takes a pasted or dropped image. */
export async function imageControl(context: PageContext, slug: string, field: string): Promise<Content> {
  if (!(await context.mayCall("ARTICLE_IMAGE_PUT"))) return false;
  const guide = await context.read("BLOCK_CONSTITUTION").catch(ifOutOfReach);
  return html`<button type="button" title="Or paste or drop one into the text" data-images="${slug}" data-field="${field}" data-most-bytes="${guide?.limits.image_bytes}">Add an image</button>`;
}

/** Its name ends in its hash, so it replaces no other image, here or in an article that shares its block. */
export const storeImage: Action = async (context, fields) => {
  const [name, base64] = [fields.text("name"), fields.text("base64")];
  const bytes = Buffer.from(base64, "base64");
  const start = bytes.toString("latin1", 0, SIGNATURE_BYTES);
  const [extension] = SIGNATURES.find(([, signature]) => signature.test(start)) ?? [];
  if (!extension)
    throw refusal(`“${name}” is not an image that a page can show. Use PNG, JPEG, GIF, WebP, AVIF or SVG.`);
  const words = name
    .replace(/\.\w+$/, "")
    .slice(0, 60)
    .match(/[\p{L}\p{M}\p{N}]+/gu) ?? ["image"];
  const path = `images/${words.join("-").toLowerCase()}-${sha256(bytes).slice(0, HASH_IN_NAME)}.${extension}`;
  await context.call("ARTICLE_IMAGE_PUT", { slug: fields.text("slug"), path, base64 });
  return { set: { markdown: `![${words.join(" ")}](${path})` } };
};

/** An SVG that is opened by itself is a document, so it gets no script and no origin. */
const IMAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; sandbox";

export async function serveImage({ read, param }: PageContext): Promise<Response> {
  const { base64, mime_type } = await read("ARTICLE_IMAGE_GET", {
    slug: param("slug"),
    path: param("path"),
  });
  return new Response(Buffer.from(base64, "base64"), {
    headers: { ...PRIVATE_HEADERS, "content-type": mime_type, "content-security-policy": IMAGE_POLICY },
  });
}
