import { stemOf } from "./terms.js";

/**
 * General English for tools, model-written. Words before `>` lead to those after it; without one, each word
 * leads to the others. `_` joins two words of a query.
 */
const TABLE = `
get retrieve fetch read; show view see display look_up lookup check inspect > get retrieve list info
find search lookup query; find look_for locate browse enumerate > list search; get retrieve fetch > list
create add new; make register open set_up setup start generate provision spin_up raise build record > create
insert append attach put assign > add; write draft compose > create post; sign_up enrol > register create
update edit modify change; rename alter adjust amend correct fix set configure move mark > update modify edit
delete remove; erase destroy drop purge discard wipe clear trash rid tear_down cancel revoke > delete remove
clean clean_up cleanup unused > prune purge delete; kick expel take_off take_out > remove delete kick
send post; send publish submit deliver > create; tell notify reply say announce > send post message
start launch begin run; run execute exec invoke trigger; stop halt terminate kill; end finish close
shut_down shutdown hang_up abort > stop end cancel; cancel abort void; restart reboot; pause suspend freeze
resume unpause continue; restore recover unarchive undelete; undo revert rollback; copy duplicate clone
enable activate; turn_on switch_on > enable; disable deactivate; turn_off switch_off > disable
upload import; download export; download > get content pull; save store; replace overwrite; merge combine
verify validate confirm check; approve accept; reject decline deny; ban block; mute silence snooze
link connect attach associate; unlink disconnect detach; leave quit exit; invite invitation; share grant
subscribe follow watch; schedule book reserve; buy purchase order; pay payment charge; refund reimburse
calculate compute estimate; convert conversion transform; analyze analyse analysis; summarize summarise summary
recommend suggest advice; predict forecast; monitor track; count total; how_many > count list; how_much > price cost
log_in sign_in > login authenticate; log_out sign_out > logout revoke; auth authenticate login authorize
user member; person people someone staff teammate colleague employee > user member employee; me myself > current
customer client contact; vendor supplier > contact supplier vendor; company organization organisation business
org > organization; team workspace group; admin administrator; role permission; permission access privilege
token key credential; password secret credential; account profile; nickname username > name
message chat; dm > direct message; text > sms message; sms mms > message; email mail; e_mail > email
channel room conversation; comment note remark; react reaction emoji; notification alert; reminder remind alarm
phone telephone; dial ring > call phone; meeting appointment event; calendar agenda schedule; call conference
campaign newsletter broadcast; subscriber recipient > contact; webhook hook callback; favorite favourite star bookmark
file document attachment; doc > document; pdf spreadsheet > file document; folder directory; page article
image picture photo; pic avatar icon > image photo; draw illustration > image; video clip; movie film cinema
audio sound speech voice; speak tts aloud > speech audio; transcribe transcript transcription; song music track
invoice bill; quote quotation estimate; price cost fee; expense spend cost; money fund cash; revenue income profit sales
tax vat; transaction payment; currency forex; stock share equity; crypto cryptocurrency; bitcoin ethereum > crypto
finance financial; product item goods; shop store retail; discount coupon deal promo; shipment shipping delivery
issue ticket bug; task todo job; job career employment; resume cv; label tag; category type kind; template preset
server host machine instance node; vm > virtual machine instance; database db; repo repository; pr > pull request
app application; config configuration settings preferences; env > environment; volume disk storage; backup snapshot
log history audit; stats statistics metrics usage; status state health; info information details; error failure
limit quota; version release revision; url link; website site web; internet online > web; domain dns; id identifier
code program script; ai llm model; bot assistant agent; vector embedding; plugin extension addon
location place address; map directions route navigation; weather forecast; rain snow temperature humidity > weather
trip travel journey vacation; flight airline plane fly; hotel accommodation lodging; taxi cab ride; car vehicle auto
restaurant dining eat; food meal recipe dish; house home apartment property; rent rental lease; doctor medical health
news headline; paper research study; learn course lesson; quiz test exam; game play; law legal; workout exercise fitness
chart graph diagram plot; review rating feedback; latest recent newest; math mathematics arithmetic; survey poll`;

const stemsOf = (words: string): string[] =>
  words
    .trim()
    .split(" ")
    .map((phrase) => phrase.split("_").map(stemOf).join(" "));

const SYNONYMS = new Map<string, string[]>();
for (const line of TABLE.trim().split(/[;\n]/)) {
  const [from = "", to = from] = line.split(">");
  for (const term of stemsOf(from))
    SYNONYMS.set(term, [...new Set([...(SYNONYMS.get(term) ?? []), ...stemsOf(to)])]);
}

/** Takes a stem, or two with a space between. */
export const synonymsOf = (term: string): string[] => SYNONYMS.get(term) ?? [];
