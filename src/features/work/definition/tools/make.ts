import { fits, joinPath, nameOf } from "../files.js";
import { argumentsOf } from "../shell.js";
import type { Ecosystem, Invocation, Tool, View } from "../tool.js";
import { Makefile, type Statement, TooIntricate } from "./makefile.js";

/** In the order in which make looks for them. */
const NAMES = ["GNUmakefile", "makefile", "Makefile"];
/** Variables that change every recipe without being named in it. */
const AMBIENT =
  /^(?:SHELL|PATH|(?:GNU)?MAKE\w*|MFLAGS|VPATH|\.[A-Z_]+|(?:NODE|PYTEST|PYTHON|GO|CARGO|RUST|LD)_?(?:OPTIONS|ADDOPTS|PATH|FLAGS|PRELOAD)|BASH_ENV)$|\$/;
const SPECIAL_TARGETS = [
  ".IGNORE",
  ".ONESHELL",
  ".POSIX",
  ".DEFAULT",
  ".EXPORT_ALL_VARIABLES",
  ".SECONDEXPANSION",
];

type Rule = Statement & { kind: "rule" };

function rulesOf(makefile: Makefile): Rule[] {
  makefile.spend(makefile.statements.length / 10);
  return makefile.statements.filter((each) => each.kind === "rule");
}

const rulesFor = (makefile: Makefile, target: string): Rule[] =>
  rulesOf(makefile).filter((rule) =>
    makefile
      .targetsOf(rule)
      .some((each) => fits(each.replace("%", "*"), target.replace(/^\.\//, "")) || each === `./${target}`),
  );

const isPhony = (makefile: Makefile, target: string): boolean =>
  rulesFor(makefile, ".PHONY").some(({ prerequisites }) => makefile.words(prerequisites).includes(target));

const buildsFile = ({ recipe }: Rule): boolean =>
  recipe.some((line) => /(?:-o|>) ?\S|\$\(AR\)/.test(line.replace(/\d?> ?(?:&\d|\/dev\/null)/g, "")));

/** Such a step, like `venv` or `build`, is meant to be skipped once its file or folder is there. */
const makesItself = (makefile: Makefile, step: string): boolean =>
  ["node_modules", "vendor"].includes(step) ||
  rulesFor(makefile, step).some(
    (rule) =>
      buildsFile(rule) ||
      rule.recipe.some((line) => {
        const [, operands = ""] = /\b(?:mkdir|touch|cp|mv|ln|venv|virtualenv|cmake) (.*)/.exec(line) ?? [];
        return makefile
          .words(operands)
          .some((word) => [step, "$@"].includes(word.replace(/^-B|[/;].*/g, "")));
      }),
  );

const defaultGoal = (makefile: Makefile): string | undefined =>
  [
    ...makefile.words("$(.DEFAULT_GOAL)"),
    ...rulesOf(makefile).flatMap(({ targets }) => makefile.words(targets)),
  ].find((name) => !/^[.$]|%/.test(name));

/** The goal, and the steps that it depends on. How files are built is left out, since new code must be built too. */
function stepsOf(makefile: Makefile, goal: string): string[] {
  const steps = new Set([goal]);
  for (const step of steps) {
    for (const name of rulesFor(makefile, step).flatMap(({ prerequisites }) =>
      makefile.words(prerequisites),
    )) {
      const rules = rulesFor(makefile, name);
      const isFile = /[./]/.test(name) || rules.length === 0 || rules.some(buildsFile);
      if (!isFile || isPhony(makefile, name)) steps.add(name);
    }
  }
  return [...steps];
}

const textOf = (statement: Statement): string =>
  [...statement.conditions, statement.text, ...(statement.kind === "rule" ? statement.recipe : [])].join(
    "\n",
  );

function affectsAll(makefile: Makefile, statement: Statement): boolean {
  if (/\$[({]eval\b/.test(statement.text)) return true;
  if (statement.kind === "variable")
    return AMBIENT.test(statement.name) || /^(?:\w+ )?export /.test(statement.text);
  if (statement.kind === "directive")
    return !/^\$[({](?:info|warning|error) |^[-s]include .*\.d\)?$/.test(statement.text);
  const ownNames = [...makefile.paths].map(nameOf);
  return makefile
    .words(statement.targets)
    .some(
      (name) =>
        SPECIAL_TARGETS.includes(name) ||
        ownNames.includes(name) ||
        (name.includes("$") && statement.recipe.length > 0 && !buildsFile(statement)),
    );
}

/** The statements that decide what making the goal does. */
function definitionOf(makefile: Makefile, goal: string): string[] {
  const chosen = new Set<Statement>([
    ...makefile.statements.filter((statement) => affectsAll(makefile, statement)),
    ...stepsOf(makefile, goal).flatMap((step) => rulesFor(makefile, step)),
  ]);
  const variables = makefile.statements.filter((statement) => statement.kind === "variable");
  for (const statement of chosen) {
    const names = [
      ...textOf(statement).matchAll(/(?:\$[({](?:call |value )?|ifn?def |export )([\w.-]+)|\$(\w)/g),
    ];
    makefile.spend((variables.length * (1 + names.length)) / 10);
    for (const variable of variables)
      if (names.some(([, long, short]) => variable.name === (long ?? short))) chosen.add(variable);
  }
  return makefile.statements.filter((statement) => chosen.has(statement)).map(textOf);
}

const make: Tool = async (call) => {
  const { args, files, folder: start } = call;
  const split = args.flatMap((word) => /^(-[Cf])(.+)/.exec(word)?.slice(1) ?? word);
  const { operands, given } = argumentsOf(split, ["-C", "--directory", "-f", "--file", "-I"]);
  const folder = given("-C", "--directory").reduce(joinPath, start);
  const candidates = given("-f", "--file").length > 0 ? given("-f", "--file").slice(0, 1) : NAMES;
  const present = await files.find(folder, `{${candidates}}`);
  const path = candidates.find((name) => present.includes(joinPath(folder, name)));
  if (!path) return;
  const named = operands.filter((word) => !/=|^\d+$/.test(word));
  const rivals = candidates.slice(0, candidates.indexOf(path));
  await followGoals({ ...call, folder }, path, named, rivals).catch((error: unknown) => {
    if (!(error instanceof TooIntricate)) throw error;
    for (const pattern of [path, "**/*.mk", ...rivals])
      call.protect({ folder, path: pattern, view: ["text"] });
  });
};

async function followGoals(
  { files, folder, protect, run }: Invocation,
  path: string,
  named: string[],
  rivals: string[],
): Promise<void> {
  const makefile = await Makefile.read(files, folder, joinPath(folder, path));
  for (const asked of named.length > 0 ? named : [""]) {
    const goal = asked || defaultGoal(makefile);
    if (!goal || rulesFor(makefile, goal).length === 0) continue;
    protect({ folder, path, exact: true, view: ["make", folder, asked] });
    for (const step of stepsOf(makefile, goal))
      protect({ folder, path, exact: true, view: ["make step", folder, step] });
    for (const rival of rivals) protect({ folder, path: rival, view: ["exists"] });
    for (const { recipe } of stepsOf(makefile, goal).flatMap((step) => rulesFor(makefile, step))) {
      for (const line of recipe)
        await run(
          makefile
            .expand(line)
            .replace(/^[@+\s-]+/gm, "")
            .replaceAll("$$", "$"),
          folder,
        );
    }
  }
}

/** A makefile that is too intricate to follow counts as its whole text. */
const orText =
  (read: View["read"]): View["read"] =>
  (files, path, args) =>
    read(files, path, args).catch((error: unknown) => {
      if (error instanceof TooIntricate) return files.read(path);
      throw error;
    });

export const makeTools: Ecosystem = {
  tools: { "make gmake": make },
  views: {
    make: {
      read: orText(async (files, path, [folder = "", asked = ""]) => {
        const makefile = await Makefile.read(files, folder, path);
        const goal = asked || (defaultGoal(makefile) ?? "");
        return { goal, statements: definitionOf(makefile, goal) };
      }),
      label: ([, asked]) => `what \`${`make ${asked}`.trim()}\` runs`,
    },
    "make step": {
      // Make does nothing for a step that is not phony once a file has its name.
      read: orText(async (files, path, [folder = "", step = ""]) => {
        const makefile = await Makefile.read(files, folder, path);
        if (isPhony(makefile, step) || makesItself(makefile, step)) return undefined;
        return (await files.find(folder, step)).length > 0 || undefined;
      }),
      label: ([, step]) => `make skips \`${step}\` if a file has that name`,
    },
  },
};
