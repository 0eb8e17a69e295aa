"""What a folder is for, told by its special-use flags or else by its name."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from functools import lru_cache

from envoy_daemon.core.folder_names import lies_in
from envoy_daemon.core.values import Role

# RFC 6154, 8457 and 9051, and Gmail's older XLIST flags. Where a folder has several, the first
# one here counts.
_FLAGS = {
    "\\noselect": Role.CONTAINER,
    "\\nonexistent": Role.CONTAINER,
    "\\trash": Role.TRASH,
    "\\junk": Role.JUNK,
    "\\spam": Role.JUNK,
    "\\sent": Role.SENT,
    "\\drafts": Role.DRAFTS,
    "\\all": Role.ALL,
    "\\allmail": Role.ALL,
    "\\important": Role.IMPORTANT,
    "\\flagged": Role.STARRED,
    "\\starred": Role.STARRED,
    "\\snoozed": Role.SNOOZED,
    "\\scheduled": Role.OUTBOX,
    "\\memos": Role.NOTES,
    "\\archive": Role.ARCHIVE,
}

_NAMES = {
    Role.TRASH: """
        Trash, Bin, Recycle Bin, Wastebasket, Deleted, Deleted Items, Deleted Messages,
        Deleted Mail, Recoverable Items, Papierkorb, Gelöscht, Gelöschte Elemente,
        Gelöschte Objekte, Corbeille, Éléments supprimés, Papelera, Elementos eliminados, Cestino,
        Posta eliminata, Lixeira, Lixo, Reciclagem, Itens Excluídos, Itens Eliminados, Prullenbak,
        Prullenmand, Verwijderde items, Papperskorg, Papperskorgen, Borttagna objekt, Borttaget,
        Papirkurv, Slettet post, Slettede elementer, Roskakori, Poistetut, Kosz, Elementy usunięte,
        Koš, Odstraněná pošta, Kuka, Törölt elemek, Çöp Kutusu, Silinmiş Öğeler, Κάδος,
        Διαγραμμένα, Корзина, Удаленные, Кошик, Видалені, אשפה, المهملات, ゴミ箱, ごみ箱,
        削除済みアイテム, 已删除, 已删除邮件, 废纸篓, 垃圾桶, 刪除的郵件, 휴지통, 지운 편지함""",
    Role.JUNK: """
        Junk, Junk Mail, Junk E-mail, Spam, Spam Mail, Spambox, Bulk, Bulk Mail, Quarantine,
        Spamverdacht, Unerwünscht, Courrier indésirable, Indésirables, Pourriel, Pourriels,
        Correo no deseado, No deseado, Posta indesiderata, Indesiderata, Lixo Eletrônico,
        E-mail de Lixo, Ongewenste e-mail, Ongewenst, Skräppost, Uønsket post, Uønsket mail,
        Søppelpost, Roskaposti, Wiadomości-śmieci, Nevyžádaná pošta, Levélszemét, Gereksiz,
        Önemsiz E-posta, Ανεπιθύμητα, Спам, Нежелательная почта, דואר זבל, 迷惑メール, 垃圾邮件,
        垃圾郵件, 垃圾箱, 스팸, 스팸함, 스팸메일함, 정크 메일""",
    Role.SENT: """
        Sent, Sent Items, Sent Mail, Sent Messages, Gesendet, Gesendete Elemente,
        Gesendete Objekte, Envoyés, Éléments envoyés, Messages envoyés, Enviados, Enviadas,
        Elementos enviados, Itens Enviados, E-mails enviados, Inviata, Inviati, Posta inviata,
        Verzonden, Verzonden items, Verzonden berichten, Skickat, Skickade objekt, Sendt,
        Sendt post, Sendte elementer, Lähetetyt, Wysłane, Elementy wysłane, Odeslané,
        Odeslaná pošta, Elküldött elemek, Gönderilmiş Öğeler, Απεσταλμένα, Отправленные, Надіслані,
        פריטים שנשלחו, البريد المرسل, 送信済み, 送信済みアイテム, 送信済みメール, 已发送,
        已发送邮件, 已发邮件, 寄件備份, 보낸 편지함""",
    Role.DRAFTS: """
        Drafts, Draft, Templates, Entwürfe, Brouillons, Borradores, Bozze, Rascunhos, Concepten,
        Utkast, Kladder, Luonnokset, Wersje robocze, Kopie robocze, Robocze, Koncepty, Piszkozatok,
        Taslaklar, Πρόχειρα, Черновики, Чернетки, טיוטות, المسودات, 下書き, 草稿, 草稿箱,
        임시 보관함""",
    Role.ALL: """
        All Mail, All Messages, Alle Nachrichten, Tous les messages, Todos os e-mails,
        Tutti i messaggi, Alle e-mail, Вся почта, すべてのメール, 所有邮件, 전체보관함""",
    Role.IMPORTANT: """
        Important, Wichtig, Importants, Importante, Importantes, Importanti, Belangrijk, Важное,
        重要""",
    Role.STARRED: """
        Starred, Flagged, Markiert, Suivis, Destacados, Speciali, Com estrela, Met ster,
        Помеченные, スター付き, 已加星标""",
    Role.OUTBOX: """
        Outbox, Unsent Messages, Scheduled, Send Later, Postausgang, Boîte d'envoi,
        Bandeja de salida, Posta in uscita, Caixa de Saída, Postvak UIT, Utkorg, Udbakke, Utboks,
        Skrzynka nadawcza, Исходящие, 送信トレイ, 发件箱, 寄件匣, 보낼 편지함""",
    Role.SNOOZED: "Snoozed, Zurückgestellt, Pospuestos, Posticipati, Отложенные",
    Role.NOTES: """
        Notes, Notizen, Notas, Notities, Anteckningar, Notatki, Заметки, メモ, 备忘录,
        Conversation History, Sync Issues, RSS Feeds, RSS Subscriptions""",
    Role.ARCHIVE: """
        Archive, Archives, Archived, Archiv, Archivo, Archivados, Archivio, Arquivo, Arquivo Morto,
        Archief, Arkiv, Arkisto, Archiwum, Archívum, Arşiv, Архив, Архів, アーカイブ, 归档, 存档,
        封存, 보관함""",
}

_GMAIL = ("[gmail]", "[google mail]")
_PERIOD = re.compile(r"(19|20)\d\d(\d\d|q[1-4])?|0?[1-9]|1[0-2]|q[1-4]")
_DECORATION = re.compile("[\\s_.'’\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff-]")


def plain(level: str) -> str:
    """Without case, accents and spacing, so that "Junk E-mail" is "junk_email"."""
    return _DECORATION.sub("", unicodedata.normalize("NFKD", level).casefold())


@lru_cache(maxsize=1)
def _usual_names() -> dict[str, Role]:
    return {plain(name): role for role, names in _NAMES.items() for name in names.split(",")}


def own_role(name: str, own_folders: Mapping[Role, str]) -> Role | None:
    """The role that the config gives a folder, or one above it."""
    return next((role for role, root in own_folders.items() if lies_in(name, root)), None)


def role_of(name: str, flags: Collection[str] = ()) -> Role:
    """The role of a folder, which need not exist. What lies below Trash and the like shares it."""
    if name.upper() == "INBOX":
        return Role.INBOX
    given = {flag.lower() for flag in flags}
    for flag, role in _FLAGS.items():
        if flag in given:
            return role
    return _role_by_name(name)


@lru_cache(maxsize=4096)
def _role_by_name(name: str) -> Role:
    top, *below = name.split("/")
    if top.lower() in _GMAIL:
        # Gmail keeps this tree to itself, and names its folders in the user's language.
        role = _usual_names().get(plain(below[0]), Role.ALL) if below else Role.CONTAINER
        return Role.ALL if role.takes_filing else role
    if top.upper() == "INBOX" and below:
        # Some hosts, and clients set to the root "INBOX", keep Trash and Sent below it.
        top, *below = below
    role = _usual_names().get(plain(top), Role.ORDINARY)
    if role is Role.ARCHIVE and not all(_PERIOD.fullmatch(plain(level)) for level in below):
        return Role.ORDINARY
    return role
