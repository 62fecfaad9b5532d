import { termsOf } from "./terms.js";

const FILLER_WEIGHT = 0.15;
const FILLER = new Set(
  termsOf(`hi hello hey thanks thank kindly need like help know tell give let just really also very much more try able
    wonder looking interested possible sure maybe good great way thing something anything am m d ll ve re t don
    not no all up out here now today going use using provide assist specific currently`),
);

/** Words that any message may hold. Few rows do, so their rarity in the directory overrates them. */
const EVERYDAY_WEIGHT = 0.75;
const EVERYDAY = new Set(
  termsOf(`information detail data result option available include relate base different various particular certain
    several many most other each every both such only even well too again still ever never always often
    first last next new old best better top high low big small long little few own same right
    go come take see think feel say ask work put keep mean seem find get make show look check
    time day week month year people person part kind type lot bit number case point fact example
    additional especially preferably actually before after during between through over under within without
    around while because since until whether however regarding one two three four five six seven eight nine ten
    he she him her his request comprehensive relevant popular`),
);

/** What a stem of a chat message is worth. */
export function worthInChat(stem: string): number {
  if (FILLER.has(stem)) return FILLER_WEIGHT;
  return EVERYDAY.has(stem) ? EVERYDAY_WEIGHT : 1;
}

const MONTHS =
  "January|February|March|April|May(?! I\\b)|June|July|August|September|October|November|December";
const DAYS = "(?:[Mm]on|[Tt]ues|[Ww]ednes|[Tt]hurs|[Ff]ri|[Ss]atur|[Ss]un)day|[Tt]omorrow";
const DATE = new RegExp(String.raw`\b(?:\d{4}[-./]\d\d?[-./]\d\d?|${MONTHS}|${DAYS})\b`, "g");

/** A row says that it takes a date, and never which. */
export const withDatesNamed = (text: string): string => text.replace(DATE, "$& date");
