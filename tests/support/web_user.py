"""The owner of a mailbox with labels, who also has the provider's web client."""

from email import message_from_bytes

from tests.support.user import Letter, User

_GMAILS = {"All Mail": "All Mail", "Sent": "Sent Mail", "Junk": "Spam"}
_GMAILS |= {name: name for name in ("Drafts", "Trash")}
_PROTONS = ("All Mail", "Sent", "Drafts", "Trash", "Archive", "Snoozed")
_THREAD = ("Message-ID", "In-Reply-To", "References")
_PATHS = {
    "gmail": {name: f"[Gmail]/{path}" for name, path in _GMAILS.items()},
    "proton": {name: name for name in _PROTONS} | {"Junk": "Spam"},
}


def user_of(account):
    return (WebUser if account.variant in _PATHS else User)(account)


class WebUser(User):
    """The provider's folders go by their usual names. What `User` does is done to a single mail."""

    def __init__(self, account):
        super().__init__(account)
        self._paths = _PATHS[account.variant]
        self._prefix = "Folders/" if account.variant == "proton" else ""

    def folders(self):
        return [name for name in super().folders() if name != "All Mail"]

    def creates(self, *folders):
        super().creates(*(name for name in folders if name not in ("All Mail", *self.folders())))

    def path(self, folder):
        if folder.startswith("Labels/"):
            return folder
        return self._paths.get(folder) or super().path(folder)

    def _name(self, path):
        usual = (name for name, known in self._paths.items() if known == path)
        return next(usual, None) or super()._name(path)

    def _at(self, letter, folder=None, *, readonly=False):
        if not (folder or self.copies_of(letter)):
            folder = "All Mail"
        return super()._at(letter, folder, readonly=readonly)

    # The web client acts on whole conversations

    def labels(self, letter, label):
        """With INBOX, this is "Move to Inbox". With Trash, it deletes the conversation."""
        self.creates(label)
        for mail in self._conversation_of(letter):
            with self._at(mail, "All Mail") as uid:
                self.client.copy([uid], self.path(label))

    def archives(self, letter, source="INBOX"):
        for mail in self._conversation_of(letter):
            if self._places(mail, [source]):
                with self._at(mail, source) as uid:
                    self._purge([uid])

    def moves(self, letter, to, source="INBOX"):
        self.labels(letter, to)
        self.archives(letter, source)

    def _conversation_of(self, letter):
        mails = {
            mail["Message-ID"]: {key for name in _THREAD for key in mail.get(name, "").split()}
            for mail in map(message_from_bytes, self.mails_in("All Mail"))
        }
        thread = {letter.message_id}
        for _ in mails:
            thread = thread.union(*(ids for ids in mails.values() if ids & thread))
        return [Letter(b"", key) for key in mails if key in thread]
