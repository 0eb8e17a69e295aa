"""Gmail's and Proton's labels, as a backend for pymap. One mail shows in many folders.

This follows the providers' help pages, and was compared with no live server. It offers none of
Gmail's own extensions.
"""

from dataclasses import dataclass, field

from pymap.backend.dict.mailbox import MailboxData, MailboxSet
from pymap.flags import FlagOp
from pymap.listtree import ListTree
from pymap.parsing.specials.flag import Deleted


@dataclass(eq=False)
class Mail:
    raw: bytes
    uids: dict = field(default_factory=dict)  # by label


class Label(MailboxData):
    def __init__(self, account):
        super().__init__(account._content_cache, account._thread_cache)
        self.account, self.mails = account, {}

    async def append(self, append_msg, *, recent=False):
        """A mail that is there already only gets the label, and these flags."""
        raw = bytes(append_msg.literal)
        mail = self.account.mails.setdefault(raw, Mail(raw))
        if mail.uids:
            label, uid = next(iter(mail.uids.items()))
            await label.update(uid, None, append_msg.flag_set, FlagOp.REPLACE)
            return self._messages[await label.copy(uid, self)]
        message = await super().append(append_msg)
        await self._take(mail, message.uid)
        return message

    async def copy(self, uid, destination, *, recent=False):
        if not (mail := self.mails.get(uid)):
            return None
        if destination not in mail.uids:
            copy = await super().copy(uid, destination)
            destination._messages[copy].permanent_flags -= {Deleted}
            await destination._take(mail, copy)
        return mail.uids.get(destination)

    async def move(self, uid, destination, *, recent=False):
        copy = await self.copy(uid, destination)
        await self.delete([uid])
        return copy

    async def update(self, uid, cached_msg, flag_set, mode):
        """All labels share the flags, other than \\Deleted."""
        message = await super().update(uid, cached_msg, flag_set, mode)
        for label, other in self.mails[uid].uids.items() if uid in self.mails else ():
            if label is not self:
                await MailboxData.update(label, other, None, flag_set - {Deleted}, mode)
        return message

    async def delete(self, uids):
        """That only takes the label off, and Sent and All Mail cannot be taken off."""
        name = self.account.name_of(self)
        for mail in [self.mails[uid] for uid in uids if uid in self.mails]:
            if name in (self.account.trash, self.account.drafts):
                await _take_off(mail, list(mail.uids))
            elif name in (self.account.sent, self.account.all_mail):
                self._messages[mail.uids[self]].permanent_flags -= {Deleted}
            else:
                await _take_off(mail, [self])

    async def _take(self, mail, uid):
        self.mails[uid], mail.uids[self] = mail, uid
        account, name = self.account, self.account.name_of(self)
        others = [label for label in mail.uids if label is not self]
        await _take_off(mail, [one for one in others if account.ends(name, account.name_of(one))])
        if not account.ends(name, account.all_mail):
            await self.copy(uid, account._set[account.all_mail])


async def _take_off(mail, labels):
    for label in labels:
        uid = mail.uids.pop(label)
        del label.mails[uid]
        await MailboxData.delete(label, [uid])


class Labelled(MailboxSet):
    """One account."""

    all_mail = sent = drafts = trash = junk = ""
    others = ()

    def __init__(self):
        super().__init__()
        self.mails = {}
        self._inbox = Label(self)
        own = (self.all_mail, self.sent, self.drafts, self.trash, self.junk, *self.others)
        self._set = {name: Label(self) for name in own}

    def ends(self, new, old):
        """Whether a mail that gets the `new` label loses the `old` one."""
        raise NotImplementedError

    def name_of(self, label):
        return next((name for name, one in self._set.items() if one is label), "INBOX")

    async def add_mailbox(self, name):
        if name in self._set:
            raise ValueError(name)
        self._set[name] = Label(self)
        return self._set[name].mailbox_id

    async def delete_mailbox(self, name):
        label = self._set[name]
        await label.delete(list(label.mails))
        del self._set[name]


class Gmail(Labelled):
    all_mail, sent, drafts = "[Gmail]/All Mail", "[Gmail]/Sent Mail", "[Gmail]/Drafts"
    trash, junk = "[Gmail]/Trash", "[Gmail]/Spam"

    def ends(self, new, old):
        return bool({new, old} & {self.trash, self.junk})


class Proton(Labelled):
    """A mail lies in one folder, and beside that in any of Labels/ and always in All Mail."""

    all_mail, sent, drafts, trash, junk = "All Mail", "Sent", "Drafts", "Trash", "Spam"
    others = ("Archive",)

    def ends(self, new, old):
        if old.startswith("Labels/"):
            return new == self.trash
        return not (new.startswith("Labels/") or {new, old} & {self.all_mail, self.sent})

    async def list_mailboxes(self):
        tree = ListTree(self.delimiter).update("INBOX", *self._set, "Folders", "Labels")
        for parent in ("Folders", "Labels"):
            tree._root.children[parent].exists = False
        return tree


ACCOUNTS = {"gmail": Gmail, "proton": Proton}
