// tsconfig.json puts these in place of highlight.js's own types, which would give the server a browser's globals.
export type LanguageFn = (highlighter: never) => unknown;
declare const language: LanguageFn;
export default language;
