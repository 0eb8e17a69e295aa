"""Dovecot 2.3, in variants that imitate what providers offer."""

import grp
import itertools
import os
import shutil
import time

from tests.support.servers import HOST, PASSWORD, Server, ServerMissing, unprivileged

ODD_PASSWORDS = {"quotes": 'a "b" \\c {3} (d*', "accents": "pässwörd-密码"}  # by user

_BASIC = "IMAP4rev1 SASL-IR LITERAL+ ID ENABLE NAMESPACE CHILDREN"

VARIANTS = {
    "dovecot": "",
    "no-move": f"imap_capability = {_BASIC} IDLE UIDPLUS UNSELECT ESEARCH CONDSTORE",
    "no-uidplus": "imap_capability = IMAP4rev1 IDLE",  # nor MOVE, nor any other extension
    "no-idle": f"imap_capability = {_BASIC} MOVE UIDPLUS UNSELECT",
    "prefix": "",  # "INBOX." and "."
    "dotted": "",  # "." without a prefix, and a "/" may be part of a name
    "tls": "",
    "starttls": "",
    "xoauth2": "auth_mechanisms = plain xoauth2",  # the account's password is its token
    "limit": "mail_max_userip_connections = 2",
    "quota": """
        mail_plugins = quota
        plugin {
          quota = count:User
          quota_vsizes = yes
          quota_rule = *:storage=100K
          quota_grace = 0
        }""",
    "special": """
        namespace inbox {
          mailbox Weg {
            auto = create
            special_use = \\Trash
          }
        }
        namespace team {
          type = public
          prefix = Team/
          separator = /
          location = maildir:~/Team
          list = children
        }""",  # a flagged Trash of an unusual name, and a shared namespace
}

_CONFIG = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/dovecot.log
protocols = imap
listen = {host}
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
first_valid_gid = 0
disable_plaintext_auth = no
auth_failure_delay = 0
mail_location = maildir:~/Maildir
mail_fsync = never
stats_writer_socket_path =
mail_max_userip_connections = 1000
default_process_limit = 1000
{ssl}
passdb {{
  driver = passwd-file
  args = {root}/passwords
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={root}/home/%u
}}
namespace inbox {{
  inbox = yes
  prefix = {prefix}
  separator = {separator}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
# A process serves one connection after another, since starting it costs more than most sessions.
service imap {{
  service_count = 0
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {plain_port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
{more}
"""
_MOST_ACCOUNTS = 20_000


def program():
    return shutil.which("dovecot", path=f"{os.environ.get('PATH')}:/usr/sbin")


class Dovecot(Server):
    def __init__(self, variant="dovecot", more=""):
        """`more` is added to the config."""
        super().__init__(variant)
        self._more = VARIANTS[variant] + "\n" + more
        self._owner = unprivileged()
        self._deliveries = itertools.count()
        self._program = program()
        if not self._program:
            raise ServerMissing("Dovecot is not installed (Debian: dovecot-imapd)")

    def prepare(self):
        owner, ssl = self._owner, "ssl = no"
        if self.variant in ("tls", "starttls"):
            self.security = self.variant
            ssl = self._certify()
        if self.variant != "tls":
            self.port = self.plain_port
        config = _CONFIG.format(
            root=self.root,
            host=HOST,
            user=owner.pw_name,
            group=grp.getgrgid(owner.pw_gid).gr_name,
            uid=owner.pw_uid,
            gid=owner.pw_gid,
            ssl=ssl,
            plain_port=self.plain_port,
            tls_port=self.port if self.variant == "tls" else 0,
            prefix="INBOX." if self.variant == "prefix" else "",
            separator="." if self.variant in ("prefix", "dotted") else "/",
            more=self._more,
        )
        if self.variant == "dotted":
            config += "mail_plugins = listescape\n"
        (self.root / "dovecot.conf").write_text(config)
        passwords = {f"user{n}": PASSWORD for n in range(1, _MOST_ACCOUNTS)} | ODD_PASSWORDS
        (self.root / "passwords").write_text(
            "".join(f"{user}:{{PLAIN}}{it}::::::nodelay\n" for user, it in passwords.items()),
            encoding="utf-8",
        )
        self._make(self.root / "home")
        return [self._program, "-F", "-c", str(self.root / "dovecot.conf")], {}

    def maildir(self, user):
        return self.root / "home" / user / "Maildir"

    def folder_path(self, user, folder):
        """Where a folder with an ASCII name lies."""
        return self.maildir(user) / ("" if folder == "INBOX" else "." + folder.replace("/", "."))

    def deliver(self, user, mails, *, folder="INBOX", seen=False, arrived=None):
        """Write mails straight into the Maildir, which is far quicker than APPEND."""
        path = self.folder_path(user, folder)
        for needed in (self.maildir(user).parent, self.maildir(user), path):
            self._make(needed)
        for needed in ("cur", "new", "tmp"):
            self._make(path / needed)
        for data in mails:
            size = len(data) + data.count(b"\n") - data.count(b"\r\n")
            name = f"{int(time.time())}.M{next(self._deliveries):09}.test,S={len(data)},W={size}"
            draft = path / "tmp" / name
            draft.write_bytes(data)
            os.chown(draft, self._owner.pw_uid, self._owner.pw_gid)
            if arrived is not None:
                os.utime(draft, (arrived, arrived))
            draft.rename(path / "cur" / f"{name}:2,S" if seen else path / "new" / name)

    def renumber(self, user, folder="INBOX"):
        """Give a folder a new UIDVALIDITY and new UIDs, as a restore from backup does."""
        path = self.folder_path(user, folder)
        uidlist = path / "dovecot-uidlist"
        old = int(uidlist.read_text().split()[1].removeprefix("V"))
        for index in (*path.glob("dovecot.index*"), *self.maildir(user).glob("dovecot.list.*")):
            index.unlink()
        uidlist.unlink()
        uidlist.write_text(f"3 V{old + 1000} N1000\n")
        os.chown(uidlist, self._owner.pw_uid, self._owner.pw_gid)

    def _make(self, path):
        path.mkdir(exist_ok=True)
        os.chown(path, self._owner.pw_uid, self._owner.pw_gid)

    def _certify(self):
        import trustme

        authority = trustme.CA()
        self.ca_file = self.root / "ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        pem = self.root / "server.pem"
        authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(pem)
        return f"ssl = yes\nssl_cert = <{pem}\nssl_key = <{pem}"
