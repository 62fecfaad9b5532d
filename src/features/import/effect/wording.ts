import { destroys, kindOf, RECORDS, reads, setOf, wordsOf } from "./verbs.js";

/** What one name or sentence says: that it changes something, that it may, or that it reads. */
export type Sign = { says: "changes" | "may change" | "reads"; verb: string };

const CONJUNCTIONS = setOf("and or then");
const DETERMINERS =
  setOf(`a an the this your its their my all any one each every some specified given existing new
  multiple single current`);
const PREPOSITIONS = setOf("of for by in since that at per with on from to is are and");
/** Reading verbs that also name a thing, as in `list_delete`. */
const READING_NOUNS = setOf(
  "list search query view watch filter stream report export index test access check",
);
const VIEWS =
  setOf(`report list chart graph image pdf preview summary url link playlist thumbnail diff csv json
  html code map response`);

const isChanging = (word = ""): boolean => (kindOf(word) ?? "noun") !== "noun";

/** Whether the word at `index`, which can be either, is used as a noun. */
function namesRecord(words: string[], index: number): boolean {
  const next = words[index + 1] ?? "";
  if (/^(?:set|mark|edit|clear|flush|drop|refresh|make|turn)$/.test(words[index] ?? "")) return next === "of";
  if (/^(?:update|change)$/.test(words[index] ?? ""))
    return /^(?:history|logs?|check|of|for|by|since)$/.test(next);
  return RECORDS.has(next) || /^(?:of|for|by|since)$/.test(next);
}

/** "Pin message" acts on one thing, where "Open issues" and "Order status" name something. */
const actsOnOne = (words: string[]): boolean =>
  words.length === 2 &&
  kindOf(words[0] ?? "") === "noun" &&
  !/(?:s|ion|ing)$/.test(words[1] ?? "") &&
  !namesRecord(words, 0);

function signOfWords(words: string[]): Sign | undefined {
  const last = words.at(-1) ?? "";
  const [first = ""] = words;
  const second = words.find(
    (word, index) => CONJUNCTIONS.has(words[index - 1] ?? "") && kindOf(word) === "verb",
  );
  if (second) return { says: "changes", verb: second };
  if (kindOf(first) === "verb") return { says: "changes", verb: first };
  // In `get_delete_widget` the first word may be only the method.
  if (first === "get" && kindOf(words[1] ?? "") === "verb" && !namesRecord(words, 1))
    return { says: "may change", verb: words[1] ?? "" };
  const reading = words.find(reads);
  const verb = words.find((word) => kindOf(word) === "verb");
  if (verb && (!reading || (verb === last && READING_NOUNS.has(reading) && words.length === 2)))
    return {
      says: verb === last || !namesRecord(words, words.indexOf(verb)) ? "changes" : "may change",
      verb,
    };
  if (isChanging(first) && !namesRecord(words, 0) && words[1] !== "get")
    return { says: "may change", verb: first };
  if (reading) return { says: "reads", verb: reading };
  if (isChanging(last) && !PREPOSITIONS.has(words.at(-2) ?? "")) return { says: "may change", verb: last };
  return actsOnOne(words) ? { says: "may change", verb: first } : undefined;
}

/** The method, as generators add it: `GET_DeleteWidget`, `deleteUsingGET`, `widget_delete_get`. */
const METHOD_AFFIX =
  /^(?:GET|HEAD|POST|PUT|PATCH)(?=[^a-zA-Z]|[A-Z][a-z])|^(?:get|head|post|put|patch)(?=[_ -][A-Z]|\/)|Using[A-Z]{3,5}(?:_\d+)?$/;

/** In a name with parts, as `users.sessions.reset` or `Widgets_Delete`, the last that has a verb decides. */
export function signOfName(written: string): Sign | undefined {
  const name = written.slice(0, 300).replace(METHOD_AFFIX, "");
  const parts = name.split(/[a-z][A-Z]|_[A-Z][a-z]/.test(name) ? /[./:#_]/ : /[./:#]/).map(wordsOf);
  const [last, ...earlier] = parts.filter((words) => words.length > 0).reverse();
  const sign = last && signOfWords(last);
  if (sign && !(last?.length === 1 && sign.verb === "get")) return sign;
  // What comes before the last part names a group, unless it is plainly a verb.
  const before = earlier.map(signOfWords).find((other) => other && other.says !== "may change");
  return before ?? sign;
}

const PREAMBLE = new RegExp(
  `^(?:${[
    String.raw`\W+|(?:deprecated|beta|new|note|description|optional|v\d+)\b[\])]?\s*[:.\])-]`,
    String.raw`(?:this|the) (?:[\w-]+ ){0,2}?(?:endpoint|method|operation|call|api|service|function|request|route|action|resource|command)s?\b`,
    String.raw`(?:allows?|enables?|lets?|permits?|helps?) (?:\w+ ){0,4}?to\b|lets you\b`,
    String.raw`(?:use|call|invoke) (?:this|the) (?:\w+ ){0,3}?to\b`,
    String.raw`(?:is |can be )?used (?:to|for)\b|(?:attempts?|tries|try|requests?|endpoint|method|api) to\b`,
    String.raw`(?:you can|will|it|this(?= \w+s\b| will)|to|bulk|batch|force|soft|hard|allows?(?= \w+ing\b))\b`,
    String.raw`(?!apply|reply|supply|daily|weekly|monthly|family)\w+ly\b`,
  ].join("|")})`,
  "i",
);

/** "Deletes", "copies" and "deleting" as "delete" and "copy". */
function stemOf(word: string): string {
  const stems = [
    word,
    word.replace(/s$/, ""),
    word.replace(/es$/, ""),
    word.replace(/ies$/, "y"),
    ...(word.endsWith("ing") ? [word.slice(0, -3), `${word.slice(0, -3)}e`] : []).filter(
      (stem) => kindOf(stem) === "verb" || reads(stem),
    ),
  ];
  return stems.find((stem) => kindOf(stem) || reads(stem)) ?? word;
}

const OTHER_SCRIPTS = [
  [/取得|获取|獲取|查询|查詢|列表|一覧|検索|조회|получ|список|возвращ/i, "reads", "get"],
  [/删除|刪除|削除|삭제|удал(?:ить|ение|яет)/i, "changes", "delete"],
  [
    /创建|新增|添加|修改|更新|发送|取消|作成|登録|追加|変更|送信|생성|수정|등록|(?:созда|добав|измен|обнов|отправ|отмен)(?:[иа]ть|[ае]ние|[яе]ет|ет|ляет|ление)/i,
    "changes",
    "update",
  ],
] as const;

/** Sentences that sound like reading, but issue a credential or mark something as verified. */
const GRANTING =
  /^(?:(?:obtain|request|generate|issue|(?:get|fetch|retrieve|return) (?:an? )?(?:new|fresh|temporary))\b(?: \w+){0,4} (?:token|otp|api key|auth key|credential)s?\b|verify (?:an? |the |your )?(?:users? (?:s )?)?(?:account|registration|domain|signup)\b)/;

/** What a sentence's opening verb says. `names` are the words of the operation's name and path. */
export function signOfSentence(sentence: string, names: string[]): Sign | undefined {
  const foreign = OTHER_SCRIPTS.find(([pattern]) => pattern.test(sentence));
  if (foreign) return { says: foreign[1], verb: foreign[2] };
  let text = sentence.slice(0, 300);
  while (PREAMBLE.test(text)) text = text.replace(PREAMBLE, "");
  // Only the name that follows says anything.
  const invoked = /^(?:invoke|call) function (\S+)/i.exec(text)?.[1];
  if (invoked) return signOfName(invoked);
  const words = wordsOf(text);
  const [written = "", next = ""] = words;
  const verb = stemOf(written);
  const kind = kindOf(verb);
  const hasObject = DETERMINERS.has(next);
  const isInfinitive = /\bto\W*$/i.test(sentence.slice(0, 300).slice(0, -text.length));
  const also = secondVerbOf(words);
  if (also && (reads(verb) || kind || hasObject)) return { says: "changes", verb: also };
  if (GRANTING.test(words.map(stemOf).join(" "))) return { says: "changes", verb };
  if (reads(verb)) return { says: "reads", verb };
  const isView = words.slice(1, 5).some((word) => VIEWS.has(word));
  if (verb === "generate" && isView) return undefined;
  if (/^(?:create|make|build)$/.test(verb) && isView) return { says: "may change", verb };
  if (/^(?:perform|run|execute|make|request)$/.test(verb) && words.slice(1, 6).some(reads)) return undefined;
  if (verb === "request" && words.slice(1, 5).some((word) => RECORDS.has(word))) return undefined;
  if (/^(?:send|submit)$/.test(verb) && /^(?:an? )?(?:search|query)\b/.test(words.slice(1).join(" ")))
    return undefined;
  // "Posts the user wrote", for `/posts`.
  if (written !== verb && kind !== "verb" && names.includes(written))
    if (!/^an?$/.test(next) || names.some(reads)) return undefined;
  if (kind === "verb") return { says: "changes", verb };
  if (kind === "verb or noun") {
    if (hasObject) return { says: "changes", verb };
    if (namesRecord([verb, next], 0))
      return written === verb && !isInfinitive ? { says: "reads", verb: next } : undefined;
    if (written !== verb && PREPOSITIONS.has(next)) return undefined;
    return { says: "may change", verb };
  }
  // "Statuses the user has saved".
  if (written.endsWith("s") && names.includes(written) && next === "the") return undefined;
  if (actsOnOne(words) || (kind && written === verb && (isInfinitive || next === "that")))
    return { says: "may change", verb };
  // A word before an article is a verb, and this one is not known to read.
  if (hasObject && !PREPOSITIONS.has(verb) && !DETERMINERS.has(verb) && (kind || /^(?:an?|the)$/.test(next)))
    return { says: "may change", verb };
  return labelledSign(text, names);
}

/** "Gets the next message and deletes it". */
function secondVerbOf(words: string[]): string | undefined {
  // What follows "can" or "which" is about something else.
  const end = words.findIndex((word) => /^(?:can|which|who|whether)$/.test(word));
  return words
    .slice(0, end < 0 ? undefined : end)
    .map(stemOf)
    .find((verb, index) => {
      if (!CONJUNCTIONS.has(words[index - 1] ?? "") || !isChanging(verb)) return false;
      const hasObject = /^(?:it|them|an?|the|one)$/.test(words[index + 1] ?? "");
      return hasObject || (index === 2 && kindOf(verb) === "verb");
    });
}

/** "Widgets: delete one", and "Widget delete". */
function labelledSign(text: string, names: string[]): Sign | undefined {
  const rest = /^[\w ]{1,30}(?::| -) (.+)/.exec(text)?.[1];
  if (rest) return signOfSentence(rest, names);
  const words = wordsOf(text);
  const last = words.at(-1) ?? "";
  return words.length <= 4 && kindOf(last) === "verb" ? { says: "may change", verb: last } : undefined;
}

const SIDE_EFFECT =
  /\b(?:(?:this|the) (?:endpoint|method|operation|call|request|action)|calling this(?: \w+)?|this|it) (?:also |will |\w+ly )+(?!enables? (?:\w+ ){1,3}to\b)(\w+)|\bside[ -]effects?\b/gi;

/** A later sentence such as "This will also delete its files". */
export function sideEffectIn(text: string): Sign | undefined {
  for (const match of text.matchAll(SIDE_EFFECT)) {
    const verb = stemOf(match[1]?.toLowerCase() ?? "");
    const isDenied = /\b(?:no|not|without|free)\b/i.test(
      text.slice(Math.max(0, match.index - 20), match.index),
    );
    if (
      match[1] ? kindOf(verb) === "verb" || destroys(verb) || /^(?:mark|update|start)$/.test(verb) : !isDenied
    )
      return { says: "changes", verb };
  }
  return undefined;
}
