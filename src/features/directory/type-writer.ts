import { type Json, type JsonObject, objectOr, stringsOf, textOf } from "../../kernel/json.js";
import type { Form, Member, Outline } from "../../kernel/shapes/outline.js";

const DESCRIPTION_CHARS = { least: 45, required: 80 };
/** So that a lone argument does not get all of the room for prose. */
const LEAST_SHARES = 7;
const CUT = "/*…*/";

/** Writes outlines as TypeScript. A repeated object gets a name, which `finish` declares. */
export class TypeWriter {
  private readonly names = new Map<Form, string>();
  private readonly aliases: string[] = [];
  /** The first part that was cut, and that can be asked for. */
  private cutPart?: string;
  private cutRow?: string;

  /** `at` is the path of the outline's root. */
  type(outline: Outline, at: string): string {
    return this.alternatives(outline, at).join(" | ") || "never";
  }

  /** An object whose members have notes gets a line for each. */
  described(outline: Outline, at: string, prose: number): string {
    const [form] = outline;
    const members = form?.members ?? [];
    const each = prose / Math.max(members.length, LEAST_SHARES);
    const share = ({ isRequired }: Member): number =>
      Math.max(each, isRequired ? DESCRIPTION_CHARS.required : 0);
    const notes = members.map((member) => noteOf(objectOr(member.schema), share(member)));
    if (!form || outline.length > 1 || !notes.some(Boolean)) return this.type(outline, at);
    const lines = members.map(
      (member, index) => `${this.member(member, at)};${notes[index] ? ` ${comment(notes[index])}` : ""}`,
    );
    return `{\n${[...lines, ...this.mark(form, at)].map((line) => ` ${line}\n`).join("")}}`;
  }

  /** Called after each row's types, so that the hint can name the row that its part is in. */
  noteRow(key: string): void {
    if (this.cutPart) this.cutRow ??= key;
  }

  finish(declarations: string[]): string {
    const asking = declarations.length > 1 ? `ask for ${this.cutRow} alone and add part` : "add part";
    const hint = this.cutPart && `To see a ${CUT}, ${asking}, as in ${literal(this.cutPart)}.`;
    return [...declarations, ...this.aliases, ...(hint ? [comment(hint)] : [])].join("\n");
  }

  private alternatives(outline: Outline, at: string): string[] {
    return [...new Set(outline.flatMap((form) => this.form(form, at)))];
  }

  private form(form: Form, at: string): string[] {
    const { type = "unknown", values, members, each, uses } = form;
    if (values?.length === 0) return [type];
    if (values) return [...values.map(literal), ...this.mark(form, at).map((mark) => `${type} ${mark}`)];
    if (type === "array") {
      const items = each ? this.alternatives(each, at) : [["unknown", ...this.mark(form, at)].join(" ")];
      return [items.length > 1 ? `(${items.join(" | ")})[]` : `${items[0] ?? "never"}[]`];
    }
    if (each) return [`{[name: string]: ${this.type(each, at)}}`];
    if (!members && !form.cut) return [type];
    return [members && uses > 1 ? this.alias(form, at) : this.object(form, at)];
  }

  private alias(form: Form, at: string): string {
    const known = this.names.get(form);
    if (known) return known;
    const name = `T${this.names.size + 1}`;
    const place = this.names.set(form, name).size - 1;
    this.aliases[place] = `type ${name} = ${this.object(form, at)};`;
    return name;
  }

  private object(form: Form, at: string): string {
    const members = (form.members ?? []).map((member) => this.member(member, at));
    return `{${[...members, ...this.mark(form, at)].join("; ")}}`;
  }

  private member({ name, isRequired, outline }: Member, at: string): string {
    const written = /^[A-Za-z_$][\w$]*$/.test(name) ? name : literal(name);
    return `${written}${isRequired ? "" : "?"}: ${this.type(outline, at)}`;
  }

  private mark({ cut, path }: Form, at: string): string[] {
    if (cut === "room") this.cutPart ??= [at, ...path].join(".");
    return cut ? [CUT] : [];
  }
}

/** What a type cannot say of an argument: its description, format, range and default. */
function noteOf(schema: JsonObject, chars: number): string {
  const { description, format, minimum, maximum, default: fallback } = schema;
  const [text = ""] = chars < DESCRIPTION_CHARS.least ? [] : stringsOf(description);
  const isSmall = (bound: Json | undefined): boolean => typeof bound === "number" && Math.abs(bound) < 1e9;
  const facts = [
    typeof format === "string" && !/^(?:u?int\d*|float|double)$/.test(format) && brief(format, 30),
    isSmall(minimum) && Number(minimum) > 1 && `min ${minimum}`,
    isSmall(maximum) && `max ${maximum}`,
    fallback !== undefined && `default ${brief(textOf(fallback), 40)}`,
  ].filter(Boolean);
  return [brief(text, chars), facts.length > 0 && `(${facts.join(", ")})`].filter(Boolean).join(" ");
}

/** Cuts after a sentence if one fits, and otherwise between words. */
export function brief(text: string, chars: number): string {
  const line = text
    .slice(0, 4 * chars)
    .replace(/\s+/g, " ")
    .trim();
  if (line.length <= chars) return line;
  const start = line.slice(0, chars + 1);
  return /^.{15,}[.!?](?= )/.exec(start)?.[0] ?? `${start.replace(/[ ,;:]+\S{0,20}$/, "")}…`;
}

/** What could end a line, or say something that a person does not see. */
const UNSEEN = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** The text stays on its line, and cannot start as the compiler's directives do. */
export const comment = (text: string): string => `// ${text.replace(UNSEEN, " ").replace(/^[\s/@]+/, "")}`;

const literal = (value: Json): string =>
  typeof value === "string"
    ? JSON.stringify(value).replace(UNSEEN, (unseen) => `\\u{${unseen.codePointAt(0)?.toString(16)}}`)
    : String(value);
