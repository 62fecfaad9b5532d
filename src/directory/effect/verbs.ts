export const setOf = (words: string): Set<string> => new Set(words.trim().split(/\s+/));

const DESTROYING = setOf(`delete del remove rm destroy erase purge wipe revoke uninstall terminate kill
  expunge truncate prune discard deregister deprovision decommission drop flush clear trash evict
  eliminar borrar excluir remover apagar deletar supprimer effacer loschen loeschen entfernen cancella elimina
  verwijder verwijderen`);

/** Hardly ever anything but a verb that changes something. */
const VERBS = setOf(`create add insert upsert modify rename replace save send submit publish enable disable
  activate approve reject deny accept decline dismiss cancel abort reset restart reboot subscribe assign execute
  invoke attach detach associate dissociate allocate authorize authorise deauthorize apply append prepend
  toggle increment decrement increase decrease enqueue dequeue suspend renew regenerate rotate promote demote
  revert rollback undo redo migrate initiate initialize initialise init configure reconfigure enroll enrol
  acknowledge ack confirm notify invalidate expire withdraw redeem pay donate mute ban kick hide
  upvote downvote retweet overwrite put resend retry rerun reload rebuild reindex resize reopen reorder
  reschedule reassign reactivate reinstall recover resync requeue reprocess reimage redeploy reboot relaunch
  disconnect disassociate deactivate deallocate deprecate finalize finalise shutdown poweroff poweron hibernate
  logout logoff signout signin signup logon optout optin impersonate assume consume forget forgot switchover failback authenticate
  calibrate shorten anonymize suppress quarantine escalate liquidate disburse resubmit nominate expel evacuate
  crear agregar guardar enviar actualizar modificar cancelar criar adicionar salvar atualizar alterar inserir
  creer ajouter envoyer modifier annuler erstellen anlegen senden speichern aendern andern aggiungi invia`);

/** A verb as the first word of a name, but also a thing that one may read. */
const VERBS_AND_NOUNS = setOf(`update edit set register change start stop run trigger invite upload install
  connect move copy clone duplicate merge transfer mark lock clear join leave pause resume restore close push
  sync synchronize refresh import deploy launch upgrade downgrade purchase refund archive follow like vote
  reserve grant provision switch turn swap flush drop trash wake cleanup clean setup patch finish skip
  failover exchange checkout checkin reply forward make bind commit dispatch emit broadcast mount eject lease
  abandon acquire adjust allow block share release claim complete void dial hangup ignore snooze perform
  buy sell write login exec fork punch transition settle kickoff poke nudge remind arm disarm revive
  repair enter exit recall retire redact resign rescan seal vacuum wakeup`);

/** Mostly nouns or adjectives, as in "Open issues", so only a sentence can show that one is a verb. */
const NOUNS =
  setOf(`post open order book log record comment issue request schedule tag label flag pin star rate
  report store link map sign charge capture place process build generate end fire play print email message call
  scan queue mint stake fund deposit credit debit bid review favorite favourite bookmark track answer
  indicate signal specify provide define scale seek mail text ping test load hold limit spawn boot power
  backup control correct cast drain extend pair dim heat feed`);

const READING =
  setOf(`get list fetch retrieve read find search show describe check preview count is has can are
  does return query lookup look view display browse download export obtain give provide see inspect compare
  calculate compute estimate convert translate validate verify test determine detect analyze analyse parse render
  watch stream filter select enumerate suggest autocomplete resolve head exists load print report simulate index
  info access respond output format encode decode explain discover identify predict lists gets represent contain
  infer visualize classify geocode extract monitor review expand summarize plot ping peek whoami detail take
  obtener listar buscar consultar obter retorna devuelve recuperer lister obtenir abrufen`);

/** They often read, but a command that starts with one may also send a mail or start a job. */
export const LOOSELY_READING = setOf(
  "test verify export index print report load access take provide give resolve",
);

/** What an ambiguous verb may name, as in "Upload status" and "Update history". */
export const RECORDS = setOf(`history status details detail info information log logs list preview stats
  statistics metrics summary count result results report reports progress state id ids type types url notes`);

export type Kind = "verb" | "verb or noun" | "noun";

const knownKind = (word: string): Kind | undefined => {
  if (VERBS_AND_NOUNS.has(word)) return "verb or noun";
  if (VERBS.has(word) || DESTROYING.has(word)) return "verb";
  return NOUNS.has(word) ? "noun" : undefined;
};

const ENDING =
  /^(?:.?(?:e?[ds]|ing|ings|ion|[eo]rs?|ments?|able|ables|als?|ees?|ance|ive|ure)|..?)$|^(?:ment|at|it|ion|ing|ed|er|d[a-z]|s[a-z]{4})/;
const JOINABLE =
  /^(?:delete|remove|destroy|revoke|create|insert|update|modify|rename|save|send|submit|enable|disable|cancel|reset|toggle|restart|reboot|unlock|add(?!ress|on)|set(?!t|up|list))(?=...)/;

/** How surely a word in its bare form tells of a change. `unpin` and `deleteuser` count too. */
export function kindOf(word: string): Kind | undefined {
  const known = knownKind(word);
  if (known) return known;
  if (word.startsWith("un") && (knownKind(word.slice(2)) || /^un(?:watch|friend)$/.test(word))) return "verb";
  if (/^(?:re|de)[a-z]{4,}$/.test(word) && VERBS.has(word.slice(2))) return "verb";
  const verb = JOINABLE.exec(word)?.[0];
  return verb && !ENDING.test(word.slice(verb.length)) ? knownKind(verb) : undefined;
}

export const destroys = (word: string): boolean => DESTROYING.has(JOINABLE.exec(word)?.[0] ?? word);

export const reads = (word: string): boolean =>
  READING.has(word) || /^(?:get|list)(?!en|ing|ed)[a-z]{3}/.test(word);

/** The words of a name or a sentence, in lower case and without accents. */
export const wordsOf = (text: string): string[] =>
  (
    text
      .normalize("NFKD")
      .replace(/\p{M}/gu, "")
      .match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])/g) ?? []
  )
    .join(" ")
    .toLowerCase()
    .replace(/\b(log|sign|opt|power|shut) (out|off|in|up|down)\b/g, (both, verb, particle) =>
      VERBS.has(verb + particle) ? verb + particle : both,
    )
    .split(" ")
    .filter(Boolean);
