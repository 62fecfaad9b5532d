import type { Migration } from "./migration.js";

// PostgreSQL links entries itself, so that the chain's lock is held for no round trip and no sync.
// In a batch, `seq` counts from 1, and `texts` are what is hashed, with an empty `prev_hash` and a `seq` of 0.
const LINK_ENTRIES = `create function link_entries(batch jsonb) returns void language plpgsql
  -- Plans are kept, and one that was made while the tables were small would scan them.
  set enable_seqscan = off as $$
declare
  texts text[] := array(select jsonb_array_elements_text(batch -> 'texts'));
  entries audit[] := array(select e from jsonb_populate_recordset(null::audit, batch -> 'entries') e);
  kept payloads[] := array(select p from jsonb_populate_recordset(null::payloads, batch -> 'payloads') p);
  opened receipts[] := array(select r from jsonb_populate_recordset(null::receipts, batch -> 'opens') r);
  updates receipts[] := array(select r from jsonb_populate_recordset(null::receipts, batch -> 'updates') r);
  hashes text[];
  head_seq bigint;
  head_hash text;
  call receipts;
begin
  -- Waiting for a receipt's lock must not hold up the chain.
  foreach call in array updates loop
    perform from receipts where id = call.id for update;
  end loop;
  perform set_config('synchronous_commit', 'off', true);

  perform from counters where name = 'chain' for update;
  select seq, hash into head_seq, head_hash from audit order by seq desc limit 1;
  head_seq := coalesce(head_seq, 0);
  hashes[1] := coalesce(head_hash, repeat('0', 64));
  for i in 1 .. cardinality(texts) loop
    hashes[i + 1] := encode(sha256(convert_to(replace(
      replace(texts[i], ',"prev_hash":""', ',"prev_hash":"' || hashes[i] || '"'),
      ',"seq":0,', ',"seq":' || (head_seq + i)::text || ','), 'UTF8')), 'hex');
  end loop;
  for i in 1 .. cardinality(opened) loop
    call := opened[i];
    call.seq := head_seq + call.seq;
    call.first_seq := call.seq;
    opened[i] := call;
  end loop;

  insert into audit (seq, v, at, actor, action, subject, receipt, state, task,
      input_digest, output_digest, supersedes, prev_hash, hash)
    select head_seq + seq, v, at, actor, action, subject, receipt, state, task,
      input_digest, output_digest, supersedes, hashes[seq], hashes[seq + 1] from unnest(entries);
  insert into payloads (seq, salt, input, output) select head_seq + seq, salt, input, output from unnest(kept);
  insert into receipts select * from unnest(opened);
  foreach call in array updates loop
    update receipts set seq = head_seq + call.seq, state = call.state, error = call.error, ms = call.ms,
      node = call.node, task = call.task, usage = call.usage, expires_at = call.expires_at where id = call.id;
  end loop;
end $$`;

// A row lock is written to the log, so its commit waits for the disk, and so for every commit before it.
const FLUSH_ENTRIES = `create function flush_entries() returns void language plpgsql
  set enable_seqscan = off as $$
begin
  perform from audit order by seq desc limit 1 for key share;
end $$`;

const APPEND_ENTRIES = `create procedure append_entries(batch jsonb) language plpgsql as $$
begin
  perform link_entries(batch);
  commit;
  perform flush_entries();
end $$`;

export const chainLinking: Migration = ({ kind }) =>
  kind === "postgres" ? [LINK_ENTRIES, FLUSH_ENTRIES, APPEND_ENTRIES] : [];
