import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/server";
import type { Answer, Success } from "../../core/answer.js";
import { type Json, textOf } from "../../core/json.js";
import { type Binary, isBinary } from "../../core/media.js";
import { textForModel } from "../../dispatch/model-view.js";

/** Models' APIs refuse a whole conversation over an image of any other type. */
const VIEWABLE_IMAGE = /^image\/(?:png|jpeg|gif|webp)$/;

/** There is no `structuredContent`: clients that find it hide the text, and it cannot keep long integers. */
export function toolResult(answer: Answer, maxChars: number): CallToolResult {
  const media = answer.ok ? mediaBlocks(answer, maxChars) : undefined;
  return {
    content: media ?? [{ type: "text", text: textForModel(answer, maxChars) }],
    isError: !answer.ok,
    _meta: { receipt: answer.receipt },
  };
}

/** A block for a file, or for each item of a list that holds files. Undefined for any other result. */
function mediaBlocks({ result, receipt }: Success, maxChars: number): ContentBlock[] | undefined {
  const items = Array.isArray(result) ? result : [result];
  if (!items.some(isFile)) return undefined;
  const blocks = items.map(
    (item, index): ContentBlock =>
      isFile(item)
        ? fileBlock(item, `grammar://receipts/${receipt}/${index}`)
        : { type: "text", text: textOf(item) },
  );
  const chars = blocks.reduce((sum, block) => sum + (block.type === "text" ? block.text.length : 0), 0);
  return chars <= maxChars ? blocks : undefined;
}

/** An upstream's JSON may only resemble a file, and a block would then lose its other fields or be refused. */
function isFile(value: Json): value is Binary {
  return (
    isBinary(value) &&
    Object.keys(value).length === 2 &&
    Buffer.from(value.base64, "base64").toString("base64") === value.base64
  );
}

function fileBlock({ mime_type: mimeType, base64 }: Binary, uri: string): ContentBlock {
  if (VIEWABLE_IMAGE.test(mimeType)) return { type: "image", mimeType, data: base64 };
  if (mimeType.startsWith("audio/")) return { type: "audio", mimeType, data: base64 };
  return { type: "resource", resource: { uri, mimeType, blob: base64 } };
}
