import type { Answer, Call } from "../../kernel/answer.js";
import type { RowKey, RowParameters, RowResult } from "../../kernel/capability.js";
import type { Turn } from "../../kernel/host/turn.js";
import type { RouteTraits } from "../http/entrance.js";
import type { Content, Viewer } from "./layout.js";
import type { Problem } from "./problems.js";

export type Query = Record<string, string | number | null | undefined>;

/** One request for a page or an action. Reads leave no receipt, and calls leave one as at any other door. */
export interface PageContext extends Viewer {
  baseUrl: string;
  /** How the ledger knows the viewer. */
  actor: string;
  /** What to call the viewer. */
  name: string;
  /** It is signed in, and not using a token that came with this one request. */
  inSession: boolean;
  param(name: string): string;
  /** An empty value counts as absent. */
  query(name: string): string | undefined;
  /** A console address from its path's segments, each encoded, and a query whose empty values are left out. */
  link(segments: string | string[], query?: Query): string;
  /** This page's address with some of its query changed. `null` removes a name, and any cursor is dropped. */
  relink(changes: Query): string;
  /** Whether the viewer reaches the row. A page cannot wait, so a read that needs approval counts as out of reach. */
  mayCall(key: string): Promise<boolean>;
  /** False for an article outside those that the viewer's token is narrowed to. */
  coversArticle(slug: string): boolean;
  /** The same request with no credential, since holding one must never give less than a visitor has. */
  asVisitor(): PageContext;
  /** Counts work that calls no row against the viewer's rate, as a call to this row would be. Throws if it is over. */
  admit(key: RowKey): Promise<void>;
  /** The viewer's place in the queue for heavy work. */
  turn(): Turn;
  /** Throws the row's refusal. */
  read<Key extends RowKey>(key: Key, ...args: RowParameters<Key>): Promise<RowResult<Key>>;
  /** Throws the row's refusal. */
  call<Key extends RowKey>(key: Key, ...args: RowParameters<Key>): Promise<RowResult<Key>>;
  /** For a call whose failure is to be shown as it is. */
  dispatch(call: Call): Promise<Answer>;
}

/** A page of the console. */
export interface Screen {
  title: string;
  /** The heading, when it is more than the title. */
  heading?: Content;
  /** One line under the heading. */
  lead?: Content;
  /** Buttons and links beside the heading. */
  tools?: Content;
  /** The pages above this one, within its section. */
  trail?: [label: string, address: string][];
  /** The menu's entry to mark, when it is not that of the page's feature. */
  section?: string;
  /** Too costly to read every few seconds, so it says how old it is. Any other screen is live. */
  costly?: boolean;
  main: Content;
  status?: number;
}

/** A page outside the console, in a reader's look. */
export interface PublicPage {
  title: string;
  main: Content;
  head?: Content;
  footer?: Content;
  status?: number;
  headers?: Record<string, string>;
}

/** What a form sent. A browser's line ends are LF. */
export interface Fields {
  /** The first value, or "". */
  text(name: string): string;
  /** Trimmed, or undefined when blank. */
  optional(name: string): string | undefined;
  /** Every value, as of checkboxes that share a name. */
  all(name: string): string[];
  has(name: string): boolean;
  /** In the order of the form. */
  names(): string[];
}

/** What the browser does after an action. A GrammarError is shown in the form, which keeps what was typed. */
export interface Effect {
  /** A short confirmation. */
  notice?: string;
  /** Beside the notice, such as an inline form that undoes the action. */
  offer?: Content;
  /** A refusal that comes with more to show or set. Otherwise throw it. */
  problem?: Problem;
  /** The same press may write again at once. Otherwise a form that has not changed is not sent twice. */
  repeatable?: boolean;
  /** Shown in the form's own outcome area, until it is sent again. */
  show?: Content;
  /** New values for the form's fields, such as a hash. */
  set?: Record<string, string>;
  /** Empties the form. */
  reset?: boolean;
  /** Brings the page up to date at once. */
  refresh?: boolean;
  goto?: string;
}

export type Action = (context: PageContext, fields: Fields) => Promise<Effect>;

/** A row's key or, for a screen, `:NAME`: the row that this part of its path names. */
type Need = RowKey | `:${string}`;

/** A screen or an action. One that does not say what it needs is the owner's alone. */
export type Guarded<Handler> = Handler & { needs?: Need[] };

/**
 * Opens a screen or an action to whoever may call all these rows. Nobody else is shown a link to the screen or a form
 * for the action, on any screen.
 */
export const needing = <Rest extends unknown[], Result>(
  needs: Need[],
  handler: (context: PageContext, ...rest: Rest) => Result,
): Guarded<typeof handler> =>
  Object.assign((context: PageContext, ...rest: Rest) => handler(context, ...rest), { needs });

/** A page that anyone may ask for. It sees only what its viewer may read. */
export interface PublicRoute extends RouteTraits {
  build(context: PageContext): Promise<PublicPage | Response>;
}

/** All that a feature adds to the web door. */
export interface Pages {
  /** The entry of the console's menu that its screens come under. It leads to /console/SECTION. */
  section: string;
  /** Adds that entry to the menu, which is sorted by this number. The first entry leads to /console itself. */
  menuOrder?: number;
  /** The console's pages, by their paths under /console. See `needing`. */
  screens: Record<string, Guarded<(context: PageContext) => Promise<Screen>>>;
  /** Screens that also have an address outside /console, by that whole path. A visitor gets a 401 there. */
  aliases?: Pages["screens"];
  /** By the names that forms give. */
  actions?: Record<string, Guarded<Action>>;
  /** The actions of public pages. Unlike the others, they are open to visitors who may call what they need. */
  publicActions?: Pages["actions"];
  /** By their whole paths. */
  public?: Record<string, PublicRoute>;
  /** Links for the top of every public page. */
  masthead?(context: PageContext): Content | Promise<Content>;
  /** An addition to the foot of every public page. */
  footer?(context: PageContext): Content;
}
