import type { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import { ACTIONS, type Action } from "../actions.js";
import { changeOf } from "../commit.js";
import { Draft } from "../draft.js";
import { Editor } from "../editor.js";
import type { BlockParts } from "../parts.js";
import { Rights } from "../rights.js";

export function actionRows(parts: BlockParts) {
  const row = <const Key extends string, Shape extends z.ZodRawShape>(
    key: Key,
    { apply, ...declared }: Action<Shape>,
  ) =>
    capability({
      ...declared,
      key,
      tests: ["the block's id and hash, and every article that changed.", "expect content_hash != null"],
      effect: key === "BLOCK_DELETE" ? "destructive" : "write",
      ontology: "articles",
      routes: [`POST /api/blocks/${key.replace("BLOCK_", "").toLowerCase()}`],
      async run(args, context) {
        const draft = await Draft.begin(parts);
        return changeOf(draft, context, await apply(new Editor(draft, new Rights(context.caller)), args));
      },
    });
  return [
    row("BLOCK_EDIT", ACTIONS.edit),
    row("BLOCK_SPLIT", ACTIONS.split),
    row("BLOCK_ISOLATE", ACTIONS.isolate),
    row("BLOCK_MERGE", ACTIONS.merge),
    row("BLOCK_MOVE", ACTIONS.move),
    row("BLOCK_REUSE", ACTIONS.reuse),
    row("BLOCK_INSERT", ACTIONS.insert),
    row("BLOCK_COPY", ACTIONS.copy),
    row("BLOCK_DELETE", ACTIONS.delete),
  ];
}
