const PASSWORD_WORD = /(?:password|passwd|passphrase|secret)$|^(?:pass|pwd|pw)$/;
const SECRET_WORD =
  /(?:token|apikey|accesskey|authkey|privatekey)$|^(?:key|pat|jwt|auth|authorization|bearer|cookie|credentials?|sig|signature)$/;
/** A last word that makes the name one of a setting about a secret, as in TOKEN_FILE. */
const SETTING_WORD =
  /^(?:file|path|dir|url|uri|endpoint|host|port|mode|type|method|scheme|provider|enabled|limit|name|header|prefix|region|scopes?|timeout|ttl|user|username|env|var|id)$/;
/** Keys that pick something out, and tokens that are counted. */
const HOMONYM = /\b(?:(?:project|space|issue|team|sort|order|partition|cache) key|max token)$/;
/** Not every id: an app's or a session's can be all that a service asks for. */
const IDENTIFIER =
  /\b(?:(?:tenant|subscription|account|org|organization|workspace|team|project|space|site|zone|base|database|board|channel|guild|page|folder|drive|spreadsheet) (?:ids?|ref)|bucket(?: name)?|sha256)$/;
const SWITCH =
  /^(?:true|false|yes|no|on|off|none|null|auto|enabled|disabled|required|optional|basic|bearer|oauth2?|\d{1,4})$/i;
const KEY_FILE = /^[\w./\\-]+\.(?:json|pem|p8|p12|pfx|ya?ml|txt)$|(?:^|[\\/])id_(?:rsa|ecdsa|ed25519)$/;
const WITH_SCHEME = /^(?:Bearer +\S+|Basic +[A-Za-z\d+/]{12,}=*)$/;
const PATH = /^(?:~?\/|\.\.?[\\/]|[a-z]:[\\/]|\\\\)/i;
const ISSUED =
  /^(?:[sprx]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|AKIA|AIza|eyJ|hf_|ntn_)\S{12,}$/;
const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i;

const wordsOf = (name: string): string[] =>
  name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .match(/[a-z\d]+/g) ?? [];

/** Whether a variable, header or flag of this name holds a secret, given what it holds. */
export function namesSecret(name: string, value: string): boolean {
  const words = wordsOf(name);
  if (value.trim() === "" || /^(?:OLD)?PWD$/.test(name)) return false;
  if (WITH_SCHEME.test(value) && words.some((word) => /^(?:auth|authorization|header)$/.test(word)))
    return true;
  if (SETTING_WORD.test(words.at(-1) ?? "") || words[0] === "no") return false;
  if (words.some((word) => PASSWORD_WORD.test(word))) return !/^(?:true|false)$/i.test(value);
  if (!words.some((word) => SECRET_WORD.test(word)) || SWITCH.test(value)) return false;
  if (HOMONYM.test(words.join(" ")) || KEY_FILE.test(value)) return false;
  // A key in Base64 may begin with a slash.
  return !PATH.test(value) || (/^[a-z\d+/=]{32,}$/i.test(value) && isJumble(value));
}

/** Whether this is the id of an account or a place: random to look at, but results are of no use without it. */
export const namesIdentifier = (name: string, value: string): boolean =>
  IDENTIFIER.test(wordsOf(name).join(" ")) &&
  /^[\w.,-]+$/.test(value) &&
  !ISSUED.test(value) &&
  !wordsOf(name).some((word) => PASSWORD_WORD.test(word) || SECRET_WORD.test(word));

/** Whether a value with no telling name was made by a machine, as keys are and settings are not. */
export function looksRandom(value: string): boolean {
  if (!/^[\w+/=.~:|!*%-]{16,}$/.test(value) || PATH.test(value) || /^\w+:\/\/|^--?[a-z-]+$/i.test(value))
    return false;
  if (UUID.test(value) || (ISSUED.test(value) && /[\dA-Z]/.test(value))) return true;
  const runs = value.match(/[a-z\d]{16,}/gi) ?? [];
  return runs.some((run) => /\d[a-z]+\d|[a-z]\d{6}/i.test(run)) || [value, ...runs].some(isJumble);
}

/** Words are long stretches of one case. Random text changes case every letter or two. */
function isJumble(text: string): boolean {
  const pieces = text.match(/[A-Z]?[a-z]+|[A-Z]+|\d+/g) ?? [];
  const { length } = pieces.join("");
  return length >= 16 && /[a-z]/.test(text) && /[A-Z]/.test(text) && length / pieces.length < 3.2;
}
