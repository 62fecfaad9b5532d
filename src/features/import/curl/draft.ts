import type { Json } from "../../../kernel/json.js";
import type { Place, PlacementKeywords } from "../../../kernel/syntax/placement.js";
import type { Credentials } from "./credentials.js";
import { asTemplate, hasMark, percentDecoded, percentEncoded } from "./marks.js";

export interface PastedArgument {
  wireName: string;
  place: Place;
  example: Json;
  required?: boolean;
  /** For one that no template can place. */
  keywords?: PlacementKeywords;
}

/** What gathers while the parts of a request are turned into templates. */
export class Draft {
  readonly arguments: PastedArgument[] = [];
  readonly notes: string[] = [];

  constructor(readonly credentials: Credentials) {}

  /** Gives the new argument's slot. */
  add(argument: PastedArgument): string {
    return `\${${this.arguments.push(argument)}}`;
  }

  /** The template of a query or a form, whose pairs keep their order and their names' spelling. */
  pairs(encoded: string, place: "query" | "field"): string {
    const decoded = (text: string): string | undefined => percentDecoded(text.replaceAll("+", " "));
    const fixed = (text: string): string =>
      asTemplate(this.credentials.sweep(text).replace(/[\s#]/g, encodeURIComponent));
    const templates = encoded
      .split("&")
      .filter(Boolean)
      .map((pair) => {
        const [, name, written = ""] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
        if (name === undefined) return fixed(pair);
        const [wireName, pasted] = [decoded(name) ?? name, decoded(written)];
        const value = this.credentials.within(wireName, pasted ?? written, place === "field");
        if (pasted === undefined) return `${fixed(name)}=${fixed(value)}`;
        const isFixed = hasMark(value) || hasMark(name);
        return `${fixed(name)}=${isFixed ? asTemplate(percentEncoded(value)) : this.add({ wireName, place, example: value })}`;
      });
    return templates.join("&");
  }
}
