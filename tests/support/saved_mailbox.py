"""Keep a small mailbox in a file, and put it on Dovecot again with the UIDs that it had."""

import json
import os

_LETTERS = {"\\Flagged": "F", "\\Answered": "R", "\\Seen": "S", "\\Deleted": "T"}  # of a Maildir


def save_mailbox(user, path):
    saved = {}
    for folder in user.folders():
        status = user.client.select_folder(user.path(folder), readonly=True)
        found = user.client.fetch(user.client.search(), ["FLAGS", "INTERNALDATE", "BODY.PEEK[]"])
        mails = [
            {
                "uid": uid,
                "flags": sorted(_LETTERS.keys() & {flag.decode() for flag in it[b"FLAGS"]}),
                "arrived": it[b"INTERNALDATE"].timestamp(),
                "text": it[b"BODY[]"].decode(),
            }
            for uid, it in sorted(found.items())
        ]
        uids = {"uidvalidity": status[b"UIDVALIDITY"], "uidnext": status[b"UIDNEXT"]}
        saved[folder] = uids | {"mails": mails}
    path.write_text(json.dumps(saved, indent=1) + "\n")


def restore_mailbox(account, path):
    """Before anyone has logged in to the account."""
    for folder, saved in json.loads(path.read_text()).items():
        account.process.deliver(account.user, [], folder=folder)
        place = account.process.folder_path(account.user, folder)
        uidlist = [f"3 V{saved['uidvalidity']} N{saved['uidnext']}"]
        for mail in saved["mails"]:
            name, letters = f"{mail['uid']}.saved", sorted(map(_LETTERS.get, mail["flags"]))
            file = place / "cur" / f"{name}:2,{''.join(letters)}"
            file.write_bytes(mail["text"].encode())
            os.utime(file, (mail["arrived"], mail["arrived"]))
            uidlist.append(f"{mail['uid']} :{name}")
        (place / "dovecot-uidlist").write_text("\n".join(uidlist) + "\n")
        for file in place.rglob("*"):
            os.chown(file, place.stat().st_uid, place.stat().st_gid)
