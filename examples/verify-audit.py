# Checks an export of the audit chain against a checkpoint, without trusting `grammar audit verify`.
#   python3 verify-audit.py audit.jsonl checkpoint.json
# The standard library has no Ed25519, so the checkpoint's signature is not checked. Use your own copy of it.
import hashlib, json, sys
def sha256(text): return hashlib.sha256(text.encode("utf-8")).hexdigest()
def check(holds, fault): holds or sys.exit(f"entry {seq}: {fault}")
checkpoint = json.load(open(sys.argv[2], encoding="utf-8"))
seq, head, entry = 0, "0" * 64, {}
for line in map(json.loads, filter(str.strip, open(sys.argv[1], encoding="utf-8"))):
    if "salt" in line:
        check(line["seq"] == seq and len(line["salt"]) == 32, "not its payload")
        for side in ("input", "output"):
            digest = None if line[side] is None else sha256(line["salt"] + line[side])
            check(digest == entry[side + "_digest"], "payload edited")
        continue
    seq, entry = seq + 1, line
    check(entry["seq"] == seq and entry["prev_hash"] == head, "link broken")
    head = entry.pop("hash")
    check(head == sha256(json.dumps(entry, sort_keys=True, separators=(",", ":"), ensure_ascii=False)), "edited")
    check(seq != checkpoint["seq"] or head == checkpoint["hash"], "chain rewritten")
check(seq >= checkpoint["seq"], "tail cut after it")
print(f"{seq} entries verified")
