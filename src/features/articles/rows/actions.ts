import { capability } from "../../../kernel/capability.js";
import { ACTIONS } from "../actions.js";
import { changeOf } from "../commit.js";
import { Draft } from "../draft.js";
import { Editor } from "../editor.js";
import type { BlockParts } from "../parts.js";
import { Rights } from "../rights.js";

export const actionRows = (parts: BlockParts) =>
  Object.entries(ACTIONS).map(([name, { apply, ...declared }]) =>
    capability({
      ...declared,
      key: `BLOCK_${name.toUpperCase()}`,
      tests: ["the block's id and hash, and every article that changed.", "expect content_hash != null"],
      effect: name === "delete" ? "destructive" : "write",
      ontology: "articles",
      routes: [`POST /api/blocks/${name}`],
      async run(args, context) {
        const draft = await Draft.begin(parts);
        return changeOf(draft, context, await apply(new Editor(draft, new Rights(context.caller)), args));
      },
    }),
  );
