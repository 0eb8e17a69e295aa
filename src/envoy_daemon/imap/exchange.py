"""Exchange lists its calendar, contacts and tasks like folders of mail, with no flag to tell."""

from collections.abc import Iterable
from functools import lru_cache

from envoy_daemon.core.folder_roles import plain
from envoy_daemon.imap.connection import Connection

_DOMAINS = (".outlook.com", ".office365.com", ".office.com", ".office365.us", ".outlook.cn")
_CAPABILITIES = {"CLIENTACCESSRULES", "CLIENTNETWORKPRESENCELOCATION", "BACKENDAUTHENTICATE"}

# For each language: the calendar, contacts, tasks and journal; then the others that hold no
# mail of the user's; then the trash and the outbox.
_LANGUAGES = (
    """Calendar, Contacts, Tasks, Journal; Notes, Conversation History, Sync Issues, RSS Feeds,
    RSS Subscriptions, Suggested Contacts, Conversation Action Settings, Quick Step Settings,
    ExternalContacts, PersonMetadata, Yammer Root, Social Activity Notifications, Public Folders;
    Deleted Items, Outbox""",
    """Kalender, Kontakte, Aufgaben, Journal; Notizen, Verlauf der Unterhaltung,
    Unterhaltungsverlauf, Aufgezeichnete Unterhaltungen, Synchronisierungsprobleme, RSS-Feeds,
    RSS-Abonnements, Vorgeschlagene Kontakte, Einstellungen für QuickSteps, Öffentliche Ordner;
    Gelöschte Elemente, Gelöschte Objekte, Postausgang""",
    """Calendrier, Contacts, Tâches, Journal; Notes, Historique des conversations,
    Problèmes de synchronisation, Flux RSS, Contacts suggérés, Dossiers publics;
    Éléments supprimés, Boîte d'envoi""",
    """Calendario, Contactos, Tareas, Diario; Notas, Historial de conversaciones,
    Problemas de sincronización, Fuentes RSS, Suscripciones de RSS, Contactos sugeridos,
    Carpetas públicas; Elementos eliminados, Bandeja de salida""",
    """Calendario, Contatti, Attività, Diario; Note, Cronologia conversazioni,
    Cronologia delle conversazioni, Problemi di sincronizzazione, Feed RSS, Contatti suggeriti,
    Cartelle pubbliche; Posta eliminata, Posta in uscita""",
    """Calendário, Contatos, Contactos, Tarefas, Diário; Anotações, Observações, Notas,
    Histórico de Conversa, Histórico de Conversas, Histórico de Conversações,
    Problemas de Sincronização, Feeds RSS, Contatos Sugeridos, Pastas Públicas;
    Itens Excluídos, Itens Eliminados, Caixa de Saída, A Enviar""",
    """Agenda, Contactpersonen, Taken, Logboek; Notities, Gespreksgeschiedenis,
    Synchronisatieproblemen, RSS-kanalen, Voorgestelde contactpersonen, Openbare mappen;
    Verwijderde items, Postvak UIT""",
    """Kalender, Kontakter, Uppgifter, Journal; Anteckningar, Konversationshistorik,
    Synkroniseringsproblem, Synkroniseringsfel; Borttaget, Borttagna objekt, Utkorg, Utkorgen""",
    """Kalender, Kontakter, Kontaktpersoner, Opgaver, Journal; Noter, Samtaleoversigt,
    Samtalehistorik, Synkroniseringsproblemer, Synkroniseringsfejl; Slettet post, Udbakke""",
    """Kalender, Kontakter, Oppgaver, Logg; Notater, Samtalelogg, Diskusjonslogg,
    Synkroniseringsproblemer, Synkroniseringsfeil; Slettede elementer, Utboks""",
    """Kalenteri, Yhteystiedot, Tehtävät, Päivyri; Muistilaput, Muistiinpanot, Keskusteluhistoria,
    Synkronointiongelmat; Poistetut, Lähtevät""",
    """Kalendarz, Kontakty, Zadania, Dziennik; Notatki, Historia konwersacji,
    Problemy z synchronizacją, Źródła danych RSS; Elementy usunięte, Skrzynka nadawcza""",
    """Kalendář, Kontakty, Úkoly, Úlohy, Deník, Denník; Poznámky, Historie konverzací,
    Problémy se synchronizací, Potíže se synchronizací; Odstraněná pošta, Pošta k odeslání""",
    """Naptár, Névjegyek, Névjegyalbum, Partnerek, Feladatok, Napló; Feljegyzések, Jegyzetek,
    Beszélgetési előzmények, Szinkronizálási problémák; Törölt elemek, Postázandó üzenetek""",
    """Calendar, Persoane de contact, Activități, Jurnal; Note, Istoric conversații,
    Probleme de sincronizare; Elemente șterse""",
    """Takvim, Kişiler, Görevler, Günlük; Notlar, Konuşma Geçmişi, Eşitleme Sorunları;
    Silinmiş Öğeler, Giden Kutusu""",
    """Ημερολόγιο, Επαφές, Εργασίες, Χρονικό; Σημειώσεις, Ιστορικό συνομιλιών,
    Θέματα συγχρονισμού; Διαγραμμένα, Εξερχόμενα""",
    """Календарь, Контакты, Задачи, Дневник, Журнал; Заметки, Журнал бесед, Ошибки синхронизации,
    Проблемы синхронизации, RSS-каналы, RSS-подписки; Удаленные, Исходящие""",
    """Календар, Контакти, Завдання, Журнал; Нотатки, Журнал розмов, Проблеми синхронізації;
    Видалені, Вихідні""",
    """לוח שנה, אנשי קשר, משימות, יומן; פתקים, היסטוריית שיחות, בעיות סינכרון;
    פריטים שנמחקו, דואר יוצא""",
    """التقويم, جهات الاتصال, المهام, دفتر اليومية; الملاحظات, محفوظات المحادثات, مشاكل المزامنة;
    العناصر المحذوفة, علبة الصادر""",
    """予定表, カレンダー, 連絡先, タスク, 仕事, 履歴, ジャーナル; メモ, 会話の履歴, 会話履歴,
    同期の問題, 同期の失敗, RSS フィード; 削除済みアイテム, 送信トレイ""",
    "日历, 联系人, 任务, 日记; 便笺, 便签, 对话历史记录, 同步问题, RSS 源; 已删除邮件, 发件箱",
    """行事曆, 連絡人, 聯絡人, 工作, 日誌; 記事, 交談記錄, 交談歷程記錄, 同步問題, RSS 摘要;
    刪除的郵件, 寄件匣""",
    """일정, 연락처, 작업, 업무 일지, 저널; 메모, 대화 내용, 대화 기록, 동기화 문제, RSS 피드;
    지운 편지함, 보낼 편지함""",
)
# In another language these are everyday words, such as "work", and so a user's own folders.
_EVERYDAY = frozenset(map(plain, ("Agenda", "Taken", "Note", "Partnerek", "工作", "仕事")))


def announces_itself(connection: Connection) -> bool:
    greeting = connection.protocol.greeting
    return (
        (greeting is not None and b"microsoft exchange" in greeting.text.lower())
        or not _CAPABILITIES.isdisjoint(connection.capabilities)
        or f".{connection.host.lower().rstrip('.')}".endswith(_DOMAINS)
    )


class Groupware:
    """The names that Exchange keeps for what is not mail. On another server there are none."""

    def __init__(self, folders: Iterable[str], *, announced: bool) -> None:
        present = {_top(name) for name in folders}
        languages = _languages()
        spoken = [language for language in languages if len(language[0] & present) >= 2]
        # A proxy may hide the greeting. A user's own "Tasks" and "Contacts" prove nothing, so
        # one of Outlook's own folders must stand beside them.
        evident = any(len(main & present) >= 3 and own & present for main, _, own in spoken)
        self._names: set[str] = set()
        if announced or evident:
            # A mailbox keeps folders in each language that it has had.
            self._names = {name for _, names, _ in languages for name in names}
            if spoken:
                self._names -= _EVERYDAY.difference(*(names for _, names, _ in spoken))

    def holds(self, name: str) -> bool:
        return _top(name) in self._names


def _top(name: str) -> str:
    # Exchange appends a digit where the name was taken, as after a change of language.
    return plain(name.partition("/")[0]).removesuffix("1")


@lru_cache(maxsize=1)
def _languages() -> list[tuple[set[str], set[str], set[str]]]:
    """For each: the main folders, all that hold no mail, and the trash and outbox."""
    languages = []
    for language in _LANGUAGES:
        main, others, own = (
            set(map(plain, spelling.split(","))) for spelling in language.split(";")
        )
        languages.append((main, main | others, own))
    return languages
