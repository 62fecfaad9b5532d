import { LRUCache } from "lru-cache";
import { z } from "zod";
import { oneLine } from "../../../kernel/arguments.js";
import { Change, capability } from "../../../kernel/capability.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { sha256 } from "../../../kernel/hash.js";
import { overLimit } from "../../../kernel/limits.js";
import { nextRevision } from "../editing/commit.js";
import { slug } from "../fields.js";
import { unlessCutOff } from "../markdown/refusal.js";
import { findArticle, readable, requireArticle, textOf } from "../queries.js";
import { Rights } from "../rights.js";
import type { ArticleServices } from "../server.js";
import type { ArticleRecord } from "../tables.js";
import type { Image, ImageSummary } from "../views.js";

const TYPES_BY_EXTENSION = new Map(
  Object.entries({
    png: "png",
    jpg: "jpeg",
    jpeg: "jpeg",
    gif: "gif",
    webp: "webp",
    avif: "avif",
    bmp: "bmp",
    ico: "x-icon",
    svg: "svg+xml",
  }),
);

const path = oneLine.min(1).max(600).describe("the image's path as the Markdown gives it, decoded");

/** Keyed by body_hash, so that serving all the images of a page parses its text once. */
const pathsInText = new LRUCache<string, string[]>({ max: 200 });

/** A reader with no rights on the article gets only the images that its text shows now. */
export async function visibleImages(
  { db, markdown }: ArticleServices,
  { slug, body_hash }: ArticleRecord,
  rights: Rights,
): Promise<ImageSummary[]> {
  const images = db.selectFrom("article_images").select(["path", "mime_type", "hash"]);
  const stored = await images.where("slug", "=", slug).orderBy("path").execute();
  if (stored.length === 0 || rights.inspects(slug)) return stored;
  let shown = pathsInText.get(body_hash);
  if (!shown) {
    const article = readable(await findArticle(db, slug), slug, rights);
    shown = await unlessCutOff(markdown.imagePaths(textOf(article.entries)));
    // Its page shows its source, and so no image.
    if (!shown) return [];
    pathsInText.set(article.body_hash, shown);
  }
  const paths = new Set(shown);
  return stored.filter(({ path }) => paths.has(path));
}

function mimeTypeOf(path: string): string {
  const type = TYPES_BY_EXTENSION.get(path.slice(path.lastIndexOf(".") + 1).toLowerCase());
  if (type) return `image/${type}`;
  throw new GrammarError(
    "invalid",
    `${quoted(path)} is not named like an image.`,
    `Use a file that ends in one of: ${[...TYPES_BY_EXTENSION.keys()].join(", ")}.`,
  );
}

export function imageRows(services: ArticleServices) {
  const { db, limits } = services;
  return [
    capability({
      key: "ARTICLE_IMAGE_PUT",
      what: "Store an image that an article refers to by a relative path, or replace it.",
      whenToUse: "an article's Markdown shows a local image.",
      args: { slug, path, base64: z.string().min(1).describe("the file's bytes") },
      example: "runbook|images/dot.gif|R0lGODlhAQABAAAAACw=",
      tests: ["the path, type and hash.", "expect hash != null"],
      effect: "write",
      ontology: "articles",
      // The receipt keeps the hash, and not a second copy of the bytes.
      secret: ["base64"],
      routes: ["PUT /api/articles/:slug/image"],
      largeBody: true,
      run({ slug, path, base64 }, { caller }) {
        const rights = new Rights(caller);
        rights.require(slug);
        const bytes = Buffer.from(base64, "base64");
        if (bytes.length > limits.image_bytes)
          throw overLimit("The image", "image_bytes", limits.image_bytes);
        if (bytes.toString("base64") !== base64) {
          throw new GrammarError("bad_arguments", "base64 is not Base64.", "Send it padded, on one line.", {
            argument: "base64",
          });
        }
        const image = { path, mime_type: mimeTypeOf(path), hash: sha256(bytes) };
        return new Change(async ({ db }) => {
          await nextRevision(db);
          await requireArticle(db, slug, rights);
          await db.deleteFrom("article_images").where("slug", "=", slug).where("path", "=", path).execute();
          await db
            .insertInto("article_images")
            .values({ slug, ...image, base64 })
            .execute();
          return image;
        });
      },
    }),
    capability({
      key: "ARTICLE_IMAGE_GET",
      what: "Read an image that is stored with an article.",
      whenToUse: "you want to see or export a picture that ARTICLE_GET lists.",
      args: { slug, path },
      example: "runbook|images/dot.gif",
      tests: ["the type and the bytes.", "expect base64 != null"],
      effect: "read",
      ontology: "articles",
      access: "visitors",
      routes: ["GET /api/articles/:slug/image"],
      async run({ slug, path }, { caller }): Promise<Image> {
        const rights = new Rights(caller);
        const visible = await visibleImages(services, await requireArticle(db, slug, rights), rights);
        const image = await db
          .selectFrom("article_images")
          .select(["path", "mime_type", "hash", "base64"])
          .where("slug", "=", slug)
          .where("path", "=", path)
          .executeTakeFirst();
        if (image && visible.some((each) => each.path === path)) return image;
        throw new GrammarError(
          "not_found",
          `${slug} has no image ${quoted(path)}.`,
          "See its images with ARTICLE_GET, or store this one with ARTICLE_IMAGE_PUT.",
        );
      },
    }),
  ];
}
