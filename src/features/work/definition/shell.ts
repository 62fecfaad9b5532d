/** One program with its arguments. `isRead` says that something else takes its output, or that nothing waits for it. */
export type SimpleCommand = { words: string[]; isRead: boolean };

const TOKEN =
  /#.*|\d*[<>]&[\d-]*|&>>?|\d*[<>]+|&&|\|\||\$\(|[;&|()`\n]|(?:"(?:[^"\\]|\\[\s\S])*"|'[^']*'|\\[\s\S]|\$(?!\()|[^\s;&|()<>`"'\\$])+/g;
const QUOTED = /"((?:[^"\\]|\\[\s\S])*)"|'([^']*)'|\\([\s\S])/g;
const KEYWORDS = ["!", "{", "}", "if", "then", "elif", "else", "while", "until", "do"];
const ASSIGNMENT = /^[A-Za-z_]\w*=/;

const unquoted = (word: string): string =>
  word.replace(QUOTED, (_all, double?: string, single?: string, escaped?: string) =>
    double === undefined ? (single ?? escaped ?? "") : double.replace(/\\(["\\$`])/g, "$1"),
  );

/** The commands of a shell script, as far as they can be told without running it. `(` and `)` are commands too. */
export function commandsOf(script: string): SimpleCommand[] {
  const commands: SimpleCommand[] = [];
  const openers: string[] = [];
  let command: SimpleCommand = { words: [], isRead: false };
  let redirection: string | undefined;
  const end = (isRead: boolean): void => {
    if (command.words.length > 0)
      commands.push({ ...command, isRead: command.isRead || isRead || openers.some((each) => each !== "(") });
    command = { words: [], isRead: false };
  };
  for (const token of script.replaceAll("\\\n", "").match(TOKEN) ?? []) {
    if (/^(?:#|\d*[<>]&)/.test(token)) continue;
    if (/^(?:&|\d*)[<>]/.test(token)) redirection = token;
    else if (redirection) {
      command.isRead ||= /^[1&]?>/.test(redirection) && token !== "/dev/null";
      redirection = undefined;
    } else if (token === ")" || (token === "`" && openers.at(-1) === "`")) {
      end(false);
      if (openers.pop()) commands.push({ words: [")"], isRead: false });
    } else if (["(", "$(", "`"].includes(token)) {
      end(false);
      openers.push(token);
      commands.push({ words: ["("], isRead: false });
    } else if (/^[;&|\n]/.test(token)) end(token === "|" || token === "&");
    else if (command.words.length > 0 || !(KEYWORDS.includes(token) || ASSIGNMENT.test(token)))
      command.words.push(unquoted(token));
  }
  end(false);
  return commands;
}

export type Arguments = { operands: string[]; given(...flags: string[]): string[] };

/** Splits arguments into options and operands. `valued` are the options that take the next word. */
export function argumentsOf(words: string[], valued: string[] = []): Arguments {
  const operands: string[] = [];
  const options: [flag: string, value: string][] = [];
  for (let index = 0; index < words.length; index++) {
    const word = words[index] ?? "";
    const [flag = "", ...value] = word.split("=");
    if (word === "--") break;
    if (!word.startsWith("-")) operands.push(word);
    else options.push([flag, valued.includes(word) ? (words[++index] ?? "") : value.join("=")]);
  }
  return {
    operands,
    given: (...flags) => options.filter(([flag]) => flags.includes(flag)).map(([, value]) => value),
  };
}
