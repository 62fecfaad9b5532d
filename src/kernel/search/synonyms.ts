import { stemOf } from "./terms.js";

/**
 * General English for tools, model-written. Words before `>` lead to those after it; without one, each word
 * leads to the others. `_` joins the two words of a phrase.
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
chart graph diagram plot; review rating feedback; latest recent newest; math mathematics arithmetic; survey poll
describe details info metadata peek examine > get retrieve fetch inspect info; everyone everybody > user member list
who > user member; whoami who_am > identity current self auth; my own mine > self current; someone somebody > user
launch bootstrap establish produce prepare plan spawn > create start; init initialize setup set_up bootstrap
enter lodge > create; install provision deploy; uninstall deprovision > delete remove
revise tweak tune override refresh relabel reassign reword > update modify edit set; reset regenerate rotate renew
rm del forget disband dismiss scrap throw_away take_down take_away strip retract withdraw > delete remove
free_up reclaim dangling stale orphaned leftover > prune unused; flush evict > clear purge delete
expel offboard eject boot > kick remove; onboard recruit > invite add; give promote > assign grant add set
invalidate expire > revoke; refuse turn_down > reject decline; call_off unsend > cancel delete; retry rerun replay resend
enter > join; hide conceal > private visibility; reopen > unarchive open; retire shelve mothball > archive
complete finish done resolve; tick_off check_off > complete; lock freeze; apply > allocate; allocate assign
resize scale grow shrink; compress compact shrink condense; forward redirect transfer route; sync synchronize mirror
ping alive reachable healthy heartbeat uptime > ping health status; valid works > test verify check; wait await
progress finished done ready > status; broadcast announce blast; respond reply answer response; write > send message
tail output stdout console > log; diff difference change compare; trail activity timeline happened > history audit log event
past previous earlier old > history; bulk batch mass multiple several many; daily day; weekly week; monthly month
yearly annual year; inbound incoming received; outbound outgoing sent; inbox > received message email
upcoming planned later > schedule; pending waiting outstanding queued; active running live ongoing
blocklist blacklist denylist block_list block > ban suppression block; unblock > unban suppression
allowlist whitelist allow_list acl > access_control allow; firewall > rule security; quota cap threshold budget > limit
unsubscribe opt_out > suppression subscription; bounce spam complaint > suppression; mailing_list > audience segment contact
audience segment cohort; subscriber lead prospect > contact audience; mailbox sender > email; drip workflow automation
server community > guild; guild > server; workspace tenant > team organization; moderator mod > moderation admin
room chatroom > channel; dm direct_message private_message > dm im conversation; group_chat > conversation channel
post tweet > message; reply > thread; thumbs like upvote > reaction vote; emote emoticon smiley > emoji; pin sticky
modal popup dialog > view dialog; slash > command; rsvp attendee guest participant; away online offline > presence
dnd > disturb; disturb > dnd snooze; timeout > mute; bio > profile; avatar headshot > photo profile icon; saved > star bookmark
voicemail > recording; cell cellphone > mobile phone; caller callee > call; dial ring phone > call; hold > queue; ivr > voice
texting texts > sms message; otp 2fa mfa > verification code; freephone > toll_free; mms > media; landline > local phone
tts text_speech voiceover narrate read_aloud > speech; stt dictation subtitle caption > transcription; translate translation
gpt llm claude chatgpt > model chat completion; prompt ask > completion response; chatbot > assistant chat
finetune train > fine_tuning; fine_tune > train; eval evaluation benchmark; grade score rate; rag > vector knowledge
kb > knowledge_base; embed vectorize > embedding; toxic harmful unsafe offensive abuse nsfw > moderation; dataset data
artwork drawing painting logo thumbnail screenshot > image; retouch crop > edit image; variant variation alternative similar
vm vps droplet box > instance server machine; k8s kube > kubernetes; cluster swarm; pod > container; daemon engine > system
cpu processor; memory ram; space capacity > disk storage size; traffic bandwidth throughput; lb > load_balancer
process ps > process top; shell terminal bash command > exec command; tar tarball zip > archive export; registry hub
cert tls ssl https > certificate; hostname subdomain > domain; cname mx txt > dns record; vpc subnet > network; ip > address
postgres postgresql mysql sql redis mongodb > database; table collection; row record entry; column field property attribute
bucket blob s3 > object storage; region datacenter zone location; serverless lambda > function; cron recurring > schedule
recurring repeating periodic; replica replication; pipeline ci workflow build; deploy deployment release rollout
mr > merge_request; commit changeset; fork > copy; milestone sprint iteration; board project; assignee owner
dependency package library module; vulnerability cve > security; incident outage; warning alarm > alert notification
scope > permission; apikey > api_key; sso saml oauth > auth login; bot robot > service_account app; seat licence license
prefs option parameter > settings configuration; attribute property metadata; integration connector > app connection
bill billing charge > cost usage; spend spent consumption > usage cost; plan tier subscription; pricing > price cost
checkout cart basket > order; collect settle > capture payment; preauthorize hold > authorize; money_back chargeback > refund
paid pay remit > payment; payout withdrawal disbursement; wire > transfer; parcel package carrier courier > shipment tracking
po > purchase_order; credit_memo > credit_note; memo > note; proposal bid > quote; gst duty > tax; receipt expense
owe owed debt overdue unpaid > payable receivable aged invoice; creditor > payable supplier; debtor > receivable customer
ledger bookkeeping gl > journal account; pnl earnings income > profit_loss; asset liability equity > balance_sheet
reimbursement > expense claim; deposit advance upfront > prepayment; inventory stock sku catalog merchandise > item product
payroll salary wage; worker hire staff > employee; buyer payer payee > customer contact; statement summary overview > report
dollar euro pound yen usd eur gbp > currency; percentage percent > rate; reconcile > bank transaction; deal opportunity
analytics insight performance > metrics stats report; postal street > address
undo reverse lift > delete remove cancel; nuke throw_out clear_out > delete prune; halt interrupt > cancel; boot > start
bring_back put_back > restore unarchive; get_out step_out drop_out > leave; bring put > add invite; release > delete
greeting > welcome; nickname alias handle > name; rename > name; reschedule postpone delay > schedule update
silence quiet > snooze disturb; temporary transient > ephemeral; permalink > link url; sequence journey > automation
audio mp3 wav > speech; mp4 footage animation > video; pic photo picture video > media; sentence > text
sell sold > sales item; goods > purchase; design style > theme
duration length long; size big large; inactive idle dormant > prune; exited > stopped; owner ownership; funds > balance
demote downgrade; promote upgrade; verify prove; secure protect encrypt; redact mask censor`;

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
