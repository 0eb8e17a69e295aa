"""What a snooze folder's name or a pause's end says: a length of time, a day or a time of day."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time, timedelta

from envoy_daemon.config import SnoozeConfig
from envoy_daemon.core.clock import local_day
from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.errors import Ambiguous, ConfigError, Refusal
from envoy_daemon.core.folder_names import folder_key
from envoy_daemon.core.folder_roles import plain
from envoy_daemon.core.times_of_day import moment_on, parse_time_of_day, parse_weekday

_MOST_DAYS = 3660
_SATURDAY = 5
_PARTS_OF_DAY = {"afternoon": time(14), "evening": time(18)}
_SOONEST_TODAY = 2 * 3600  # mail that is put off until tonight at 21:00 is not wanted at once

# Whole names, and then single words: in English, German, French, Spanish, Italian, Dutch and
# Portuguese. The words under "" add nothing, so "next Friday" is the first Friday to come.
_WORDS = {
    "3 hours": """Later today, Später heute, Heute später, Plus tard aujourd'hui, Hoy más tarde,
        Più tardi oggi, Later vandaag, Hoje mais tarde""",
    "today afternoon": "This afternoon, Cet après-midi, Esta tarde, Vanmiddag, Hoje à tarde",
    "today evening": """Tonight, Tonite, This evening, Ce soir, Esta noche, Stasera, Vanavond,
        Hoje à noite, Esta noite""",
    "today morning": "This morning",
    "tomorrow": "Tomorrow, Next day, Morgen, Demain, Mañana, Domani, Amanhã",
    "overmorrow": """Day after tomorrow, The day after tomorrow, Übermorgen, Après-demain,
        Pasado mañana, Dopodomani, Overmorgen, Depois de amanhã""",
    "weekend": """This weekend, Weekend, Wochenende, Dieses Wochenende, Ce week-end, Fin de semana,
        Este fin de semana, Fine settimana, Dit weekend, Fim de semana""",
    "next_weekend": """Next weekend, Nächstes Wochenende, Week-end prochain, Le week-end prochain,
        Próximo fin de semana, Prossimo fine settimana, Volgend weekend, Próximo fim de semana""",
    "next_week": """Next week, Nächste Woche, Semaine prochaine, La semaine prochaine,
        Próxima semana, La próxima semana, Prossima settimana, Volgende week""",
    "next_month": """Next month, Nächster Monat, Nächsten Monat, Mois prochain, Le mois prochain,
        Próximo mes, El próximo mes, Prossimo mese, Mese prossimo, Volgende maand""",
    "next_year": """Next year, Nächstes Jahr, Année prochaine, L'année prochaine, Próximo año,
        El próximo año, Prossimo anno, Anno prossimo, Volgend jaar""",
    "month_end": "End of month, End of the month, Month end, Monatsende, Fin du mois, Fin de mes",
    "today": "Heute, Hoy, Oggi, Vandaag, Hoje",
    "morning": "früh, Vormittag, matin, mattina, ochtend, manhã",
    "afternoon": "Nachmittag, pomeriggio, middag",
    "evening": "night, Abend, soir, noche, sera, avond, noite",
    "mon": "Montag, Lundi, Lunes, Lunedì, Maandag, Segunda",
    "tue": "Dienstag, Mardi, Martes, Martedì, Dinsdag, Terça",
    "wed": "Weds, Mittwoch, Mercredi, Miércoles, Mercoledì, Woensdag, Quarta",
    "thu": "Donnerstag, Jeudi, Jueves, Giovedì, Donderdag, Quinta",
    "fri": "End of week, End of the week, Freitag, Vendredi, Viernes, Venerdì, Vrijdag, Sexta",
    "sat": "Samstag, Samedi, Sábado, Sabato, Zaterdag",
    "sun": "Sonntag, Dimanche, Domingo, Domenica, Zondag",
    "january": "Januar, janvier, enero, gennaio, januari, janeiro",
    "february": "Februar, février, febrero, febbraio, februari, fevereiro",
    "march": "März, mars, marzo, maart, março",
    "april": "avril, abril, aprile",
    "may": "Mai, mayo, maggio, mei, maio",
    "june": "Juni, juin, junio, giugno, junho",
    "july": "Juli, juillet, julio, luglio, julho",
    "august": "août, agosto, augustus",
    "september": "septembre, septiembre, settembre, setembro",
    "october": "Oktober, octobre, octubre, ottobre, outubro",
    "november": "novembre, noviembre, novembro",
    "december": "Dezember, décembre, diciembre, dicembre, dezembro",
    "minutes": "Minuten, minuto, minutos, minuti, minuut",
    "hours": "Stunde, Stunden, heure, heures, hora, horas, ora, ore, uur",
    "days": "Tag, Tage, Tagen, jour, jours, día, días, giorno, giorni, dag, dagen",
    "weeks": "Woche, Wochen, semaine, semaines, semana, semanas, settimana, settimane, weken",
    "months": "Monat, Monate, Monaten, mois, mes, meses, mese, mesi, maand, maanden",
    "years": "Jahr, Jahre, Jahren, ans, año, años, anno, anni, jaar",
    "one": "ein, eine, einem, einer, un, une, una, uno, een, uma",
    "": """in, for, until, till, on, at, the, of, this, next, from, now, st, nd, rd, th, um, bis,
        nächste, nächsten, nächster, dans, le, er, prochain, en, el, de, próximo, próxima,
        tra, fra, alle, prossimo, prossima, over, om, volgende, em, feira""",
}
_ENGLISH = {plain(name): word for word, names in _WORDS.items() for name in names.split(",")}
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WORD = re.compile(r"[^\W\d_]+")
_JOINT = re.compile(r"_|(?<=[^\W\d])-|-(?=[^\W\d])")
_DAY, _MONTH = r"(?P<day>[0-9]{1,2})\.?", r"(?P<month>[a-z]{3,9})\.?"
_YEAR = "(?: ?,? (?P<year>[0-9]{4}))?"
_DATES = (f"{_DAY} ?{_MONTH}{_YEAR}", f"{_MONTH}(?: ?{_DAY})?{_YEAR}")


@dataclass(frozen=True, slots=True)
class TimeOnDay:
    at: time
    day: date | None = None  # None for whenever the clock next shows that time
    soonest: float = 0.0  # in seconds from the drag


NamedTime = float | date | TimeOnDay  # seconds from the drag, a day's morning, or a time of day


def usual_names(config: SnoozeConfig) -> dict[str, str]:
    """The folders that Envoy creates, by what they mean."""
    return {"tomorrow": config.tomorrow, "weekend": config.weekend, "next_week": config.next_week}


def in_english(name: str) -> str:
    return _ENGLISH.get(plain(name), name)


def time_named(name: str, config: SnoozeConfig, today: date) -> NamedTime | None:
    """None if the name is not understood, and a `Refusal` if it has two meanings."""
    written = folder_key(name)
    if day := _day_named(written, config, today):
        return day
    if (seconds := _seconds_named(written)) is not None:
        return seconds if seconds <= _MOST_DAYS * 86400 else None
    words = in_english(written).split()
    for cut in range(len(words)):
        first, last = " ".join(words[:cut]), " ".join(words[cut:])
        named = _time_on_day(first, last, config, today) or _time_on_day(last, first, config, today)
        if named:
            return named
    return None


def wake_moment(named: NamedTime, config: SnoozeConfig, now: float) -> float:
    """When a mail comes back whose drag is seen `now`."""
    match named:
        case date():
            return moment_on(named, parse_time_of_day(config.morning))
        case TimeOnDay(at, date() as day, soonest):
            return max(moment_on(day, at), now + soonest)
        case TimeOnDay(at):
            today = local_day(now)
            return moment_on(today + timedelta(moment_on(today, at) <= now), at)
    return now + named


def _translated(written: str) -> str:
    """In English, and without the words that add nothing."""
    if (whole := in_english(written)) != written:
        return whole
    words = _WORD.sub(lambda word: in_english(word[0]), _JOINT.sub(" ", written))
    return " ".join(words.split())


def _seconds_named(written: str) -> float | None:
    english = re.sub(r"(?<=1|e) an$", " year", _translated(written))  # "un an", but "an hour"
    try:
        return parse_duration(english, m_is_minutes=False)
    except Ambiguous as doubt:
        raise Refusal(str(doubt)) from None
    except ConfigError:
        return None


def _time_on_day(on: str, at: str, config: SnoozeConfig, today: date) -> NamedTime | None:
    english, part = _translated(on), _translated(at)
    is_today = english in ("today", "today evening")
    day = today if is_today else _day_named(on, config, today)
    if english and not day:
        return None
    if part == "morning" and day and not is_today:
        return day
    if hour := (_PARTS_OF_DAY | {"morning": parse_time_of_day(config.morning)}).get(part):
        return TimeOnDay(hour, day, _SOONEST_TODAY * is_today)
    if re.fullmatch("[0-9.]*", at):  # "4.10" and "15" may as well be days
        return None
    try:
        hour = parse_time_of_day(at)
    except ConfigError:
        return None
    if english == "today evening" and hour.hour < 12:
        return None  # "Tonight 8:00" and "Tonight 1am" are not this morning
    return TimeOnDay(hour, day)


def _day_named(written: str, config: SnoozeConfig, today: date) -> date | None:
    own = {folder_key(usual): word for word, usual in usual_names(config).items()}
    english = own.get(written) or _translated(written)
    day = _day_ahead(english, today) or _calendar_day(english, today)
    if not day or (day - today).days > _MOST_DAYS:
        return None
    return max(day, today - timedelta(1))  # however long ago a day was, its mail is simply due


def _day_ahead(written: str, today: date) -> date | None:
    tomorrow = today + timedelta(1)
    with suppress(ConfigError):
        return _next_weekday(parse_weekday(written), today)
    return {
        "tomorrow": tomorrow,
        "overmorrow": tomorrow + timedelta(1),
        "weekend": tomorrow if today.weekday() == _SATURDAY else _next_weekday(_SATURDAY, today),
        "next_week": _next_weekday(0, today),
        "next_weekend": _next_weekday(0, today) + timedelta(_SATURDAY),
        "next_month": _next_month(today),
        "month_end": _next_month(tomorrow) - timedelta(1),
        "next_year": date(today.year + 1, 1, 1),
    }.get(written)


def _next_weekday(weekday: int, today: date) -> date:
    return today + timedelta((weekday - today.weekday() - 1) % 7 + 1)


def _next_month(today: date) -> date:
    return (today.replace(day=1) + timedelta(31)).replace(day=1)


def _calendar_day(written: str, today: date) -> date | None:
    """Without a year, it is the next such day. A month alone is its first day."""
    with suppress(ValueError):
        return date.fromisoformat(written)
    if not (found := re.fullmatch(_DATES[0], written) or re.fullmatch(_DATES[1], written)):
        return None
    month = next((n for n, full in enumerate(_MONTHS, 1) if full.startswith(found["month"])), 0)
    for year in [int(found["year"])] if found["year"] else range(today.year, today.year + 5):
        with suppress(ValueError):
            if (day := date(year, month, int(found["day"] or 1))) >= today or found["year"]:
                return day
    return None
