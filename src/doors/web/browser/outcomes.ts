import { element } from "./dom.js";
import { type Call, root } from "./server.js";

type Changed = { articles?: { slug: string }[]; unshared?: { articles: string[] }[] };
type Invite = { id: string; url: string };
type Pasted = {
  recorded: unknown[];
  refused: { key: string; message: string; fix: string }[];
  ignored: { key: string; reason: string }[];
};

const ANNOUNCEMENTS: Record<string, string> = {
  BLOCK_COMMENT: "Your comment is posted.",
  BLOCK_VERDICT: "Your vote is counted.",
  BLOCK_SUGGEST: "Your suggestion is sent.",
  REVIEW_ACCEPT: "Accepted.",
  REVIEW_REJECT: "Rejected.",
  REVIEW_RESOLVE: "Resolved.",
  REVIEW_REPLY: "Your reply is posted.",
};

export function announcementOf({ key }: Call, result: unknown): string {
  const slugs = (result as Changed).articles?.map(({ slug }) => slug) ?? [];
  const parted = new Set((result as Changed).unshared?.flatMap(({ articles }) => articles));
  const sharing = parted.size > 0 ? ` No longer shared with ${[...parted].join(", ")}.` : "";
  return (
    ANNOUNCEMENTS[key] ??
    (slugs.length > 0 ? `Saved in ${slugs.join(", ")}.${sharing}` : "Nothing needed changing.")
  );
}

export type Publication = { content: string; definitions: string; images: string[] };

/** All that a reuse would make public, with the box by which to agree. */
export function consentTo({ content, definitions, images }: Publication): HTMLElement {
  const all = [content, definitions, ...images.map((path) => `Image: ${path}`)].filter(Boolean);
  const box = element("input", { type: "checkbox", name: "publish" });
  return element(
    "div",
    { className: "consent" },
    element("pre", { className: "excerpt", dir: "auto", tabIndex: 0 }, all.join("\n\n")),
    element("label", { className: "choice" }, box, element("span", {}, "Publish all of this")),
  );
}

const paragraph = (...children: (Node | string)[]): HTMLElement => element("p", {}, ...children);

/** What must stay in view after a call, because it cannot be looked up again. */
export function reportOf(
  { key }: Call,
  { result, receipt }: { result: unknown; receipt?: string },
): Node[] | undefined {
  if (key === "BLOCK_SUGGEST") {
    const link = element("a", { href: `${root}/api/blocks/proposals/${receipt}` }, "its receipt");
    return [paragraph("The owner will review your suggestion. Keep ", link, " to see what is decided.")];
  }
  if (key === "ARTICLE_INVITE") {
    const { id, url } = result as Invite;
    const link = element("input", { value: url, readOnly: true, onfocus: () => link.select() });
    return [
      element("label", {}, "The link, which is shown only now", link),
      paragraph("To end it early: ", element("code", {}, `grammar token revoke ${id}`)),
    ];
  }
  if (key !== "REVIEW_PASTE") return undefined;
  const { recorded, refused, ignored } = result as Pasted;
  return [
    paragraph(`Recorded: ${recorded.length}.`),
    ...refused.map((tag) => paragraph(`Refused ${tag.key}: ${tag.message} ${tag.fix}`)),
    ...ignored.map((tag) => paragraph(`Ignored ${tag.key}: ${tag.reason}`)),
  ];
}
