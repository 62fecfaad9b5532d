// The rows that change blocks speak of ids, offsets and other rows. A writer is told the same in the page's words.

import { reword } from "../../../doors/web/problems.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { RefusalDetails } from "../views.js";

const FIELDS: Record<string, string> = {
  edit: "content",
  insert: "content",
  split: "source",
  isolate: "source",
  move: "place",
  reuse: "words",
};

const FATES = {
  merged: "has been joined with another",
  copied: "has been replaced by a copy",
  deleted: "has been deleted from the article",
};

function wordsFor({ code, message, details }: GrammarError, kind: string): string | undefined {
  const { fate, argument }: RefusalDetails = details;
  if (argument === "after")
    return "Nothing was changed, because the block before that place has gone or been split. Choose the place again.";
  if (fate) return `Nothing was changed, because the block ${FATES[fate]}.`;
  if (code === "not_found")
    return "Nothing was changed, because the block or its article is no longer there.";
  if (code === "STALE")
    return kind === "reuse"
      ? "That block has changed since you found it. Search again, to see it as it is now."
      : "Nothing was changed, because someone else changed the article first. Look at it, then send this again.";
  if (code === "scope_mismatch" && message.includes("every article"))
    return "This block is shared with an article that you may not change. Choose “Stop sharing” under More first.";
  if (code === "too_large")
    return details.limit === "comment_chars"
      ? `That is too long. A suggestion can add up to ${details.maximum} characters, and its reason can have as many.`
      : undefined;
  if (message.startsWith("The proposal would"))
    return "That would change nothing. Suggest something different.";
  if (argument === "note") return "Say why the blocks would stand better that way.";
  switch (details.rule) {
    case "empty":
      return kind === "split"
        ? "Put the cursor inside the text, with words on both sides of it."
        : "Write some text first.";
    case "ambiguous_selection":
      return `${message} Select a little more.`;
    case "list_start":
      return "The list would have to be renumbered in other articles that share its next item. Stop sharing that item first.";
    case "front_matter":
    case "byte_order_mark":
      return message.includes("only be") ? `${message} Leave that block at the start.` : undefined;
    default:
      return message.startsWith("The cut falls inside") ? `${message} Cut before or after it.` : undefined;
  }
}

/** For `catch`, on a call that makes or suggests this kind of change. */
export const inPlainWords =
  (kind = "") =>
  (error: unknown): never => {
    if (!(error instanceof GrammarError) || error.code === "approval_required") throw error;
    const { code, details } = error;
    const isOfInput =
      ["invalid", "too_large"].includes(code) && !["note", "actor"].includes(String(details.argument));
    return reword({
      [code]: { message: wordsFor(error, kind), field: isOfInput ? FIELDS[kind] : undefined },
    })(error);
  };
