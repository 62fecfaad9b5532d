import type { Draft } from "./draft.js";
import type { Block } from "./queries.js";
import type { ActionResult } from "./views.js";

/** The subject is a block that was read, or the id of one that the draft creates. */
export function resultOf({ versions, rewrites }: Draft, subject: Block | string): ActionResult {
  const block = typeof subject === "string" ? undefined : subject;
  const block_id = block?.block_id ?? String(subject);
  const written = versions.get(block_id);
  return {
    block_id,
    content_hash: written?.content_hash ?? block?.content_hash ?? "",
    current_version: written?.version ?? block?.current_version ?? 1,
    new_blocks: [...versions]
      .filter(([id, { version }]) => id !== block_id && version === 1)
      .map(([id, { content_hash }]) => ({ block_id: id, content_hash })),
    articles: [...rewrites.values()].map(({ record: { slug, body_hash } }) => ({ slug, body_hash })),
  };
}
