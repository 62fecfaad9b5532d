import type { Answer } from "../../kernel/answer.js";
import { textOf } from "../../kernel/json.js";
import type { Row } from "../../kernel/rows/row.js";
import { holdsTag, normalized } from "../../kernel/syntax/agent/quotation.js";
import { formatTag, type Tag } from "../../kernel/syntax/tags.js";

const DIRECTORY_READS = ["DIR_SEARCH", "DIR_GET", "DIR_LIST"];

/** `normal` is made on first use, since most models never write a tag. */
type Seen = { text: string; normal?: string; isDirectory: boolean };

/** All that a model has been given as data. A tag that it repeats from there is a quotation, and no call. */
export class SeenResults {
  private readonly seen: Seen[] = [];

  addText(text: string, isDirectory = false): void {
    this.seen.push({ text, isDirectory });
  }

  /** The whole answer counts, since the model can read on past where it was cut short. */
  addAnswer(key: string, answer: Answer): void {
    if (answer.ok) {
      this.addText(textOf(answer.result), DIRECTORY_READS.includes(key));
      if (answer.headers) this.addText(textOf(answer.headers));
    } else {
      this.addText(textOf({ ...answer, ex: undefined }));
      this.addText(textOf(answer.ex ?? ""), true);
    }
  }

  /** The directory shows a row's example to be followed, so that of a row which only reads is let through. */
  isRepeated(tag: Tag, row: Row | undefined): boolean {
    const isExample = row?.definition.effect === "read" && row.usage().ex === formatTag(tag.key, tag.body);
    return this.seen.some((each) => {
      if (isExample && each.isDirectory) return false;
      each.normal ??= normalized(each.text);
      return holdsTag(each.normal, tag);
    });
  }
}
