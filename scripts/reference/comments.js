// What the source says of its declarations, for the reference.
import { readdirSync, readFileSync } from "node:fs";

const SOURCE = new URL("../../src/", import.meta.url);
const COMMENT = /\/\*\*((?:(?!\*\/).)*)\*\//gs;
const MEMBER = new RegExp(String.raw`^  (?:${COMMENT.source}\s*)?(\w+):`, "gms");

const read = (path) => readFileSync(new URL(path, SOURCE), "utf8");
const textOf = (comment) => comment.replace(/^[ \t]*\* ?/gm, "").trim();

/** The doc comment of each member of a constant, by the member's name. */
export function commentsOn(constant, path) {
  const [, members] = new RegExp(`const ${constant} = \\{(.*?)^\\}`, "ms").exec(read(path));
  return new Map(
    [...members.matchAll(MEMBER)].map(([, comment, name]) => {
      if (!comment) throw new Error(`In src/${path}, ${name} needs a doc comment.`);
      return [name, textOf(comment).replaceAll("\n", " ")];
    }),
  );
}

/** The comments that open with `@reference KIND NAME`, by kind and then name. */
export function readNotes() {
  const notes = { row: new Map(), command: new Map(), format: new Map() };
  const paths = readdirSync(SOURCE, { recursive: true }).filter((path) => path.endsWith(".ts"));
  for (const path of paths) {
    for (const [, comment] of read(path).matchAll(COMMENT)) {
      const [, kind, name, text] = /^@reference (\w+) (.+)\n([\s\S]*)/.exec(textOf(comment)) ?? [];
      if (!kind) continue;
      if (!notes[kind] || notes[kind].has(name))
        throw new Error(`In src/${path}, "@reference ${kind} ${name}" is repeated, or of no known kind.`);
      notes[kind].set(name, { text: text.trim(), path });
    }
  }
  return notes;
}

/** Gives a note once, so that any which is left names something that does not exist. */
export function takeNote(notes, name) {
  const note = notes.get(name);
  notes.delete(name);
  return note ? [note.text] : [];
}
