"""What the name of a snooze folder says: a length of time, or a day."""

import re
from contextlib import suppress
from datetime import date, timedelta

from envoy_daemon.config import SnoozeConfig
from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.core.folder_names import folder_key
from envoy_daemon.core.folder_roles import plain
from envoy_daemon.core.times_of_day import parse_weekday

_MOST_DAYS = 3660
_SATURDAY = 5

# In English, German, French, Spanish, Italian, Dutch and Portuguese.
_WORDS = {
    "tomorrow": "Tomorrow, Morgen, Demain, Mañana, Domani, Amanhã",
    "weekend": """This weekend, Weekend, Wochenende, Dieses Wochenende, Ce week-end, Fin de semana,
        Este fin de semana, Fine settimana, Dit weekend, Fim de semana""",
    "next_week": """Next week, Nächste Woche, Semaine prochaine, La semaine prochaine,
        Próxima semana, La próxima semana, Prossima settimana, Volgende week""",
    "mon": "Montag, Lundi, Lunes, Lunedì, Maandag, Segunda-feira",
    "tue": "Dienstag, Mardi, Martes, Martedì, Dinsdag, Terça-feira",
    "wed": "Mittwoch, Mercredi, Miércoles, Mercoledì, Woensdag, Quarta-feira",
    "thu": "Donnerstag, Jeudi, Jueves, Giovedì, Donderdag, Quinta-feira",
    "fri": "Freitag, Vendredi, Viernes, Venerdì, Vrijdag, Sexta-feira",
    "sat": "Samstag, Samedi, Sábado, Sabato, Zaterdag",
    "sun": "Sonntag, Dimanche, Domingo, Domenica, Zondag",
    "hours": "Stunde, Stunden, heure, heures, hora, horas, ora, ore, uur",
    "days": "Tag, Tage, Tagen, jour, jours, día, días, giorno, giorni, dag, dagen",
    "weeks": "Woche, Wochen, semaine, semaines, semana, semanas, settimana, settimane, weken",
    "months": "month, Monat, Monate, Monaten, mois, mes, meses, mese, mesi, maand, maanden",
}
_ENGLISH = {plain(it): word for word, names in _WORDS.items() for it in names.split(",")}
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_COUNTED = re.compile(r"([0-9]{1,9}) ?([^0-9]+)")
_DAY, _MONTH, _YEAR = "(?P<day>[0-9]{1,2})", "(?P<month>[a-z]{3,9})", "(?:,? (?P<year>[0-9]{4}))?"


def usual_names(config: SnoozeConfig) -> dict[str, str]:
    """The folders that Envoy creates, by what they mean."""
    return {"tomorrow": config.tomorrow, "weekend": config.weekend, "next_week": config.next_week}


def in_english(name: str) -> str:
    return _ENGLISH.get(plain(name), name)


def time_named(name: str, config: SnoozeConfig, today: date) -> float | date | None:
    """Seconds from now, or a day. None if the name is not understood."""
    own = {folder_key(it): word for word, it in usual_names(config).items()}
    written = own.get(folder_key(name)) or in_english(folder_key(name))
    if day := _day_named(written, today):
        # However long ago a day was, its mail is simply due.
        return max(day, today - timedelta(1)) if (day - today).days <= _MOST_DAYS else None
    seconds = _seconds_named(written.removeprefix("in "))
    return seconds if seconds is not None and seconds <= _MOST_DAYS * 86400 else None


def _seconds_named(written: str) -> float | None:
    if counted := _COUNTED.fullmatch(written):
        number, unit = int(counted[1]), in_english(counted[2])
        written = f"{number * 30}d" if unit == "months" else f"{number}{unit}"
    try:
        return parse_duration(written)
    except ConfigError:
        return None


def _day_named(written: str, today: date) -> date | None:
    if written == "tomorrow" or (written == "weekend" and today.weekday() == _SATURDAY):
        return today + timedelta(1)
    with suppress(ConfigError):
        weekday = parse_weekday({"weekend": "sat", "next_week": "mon"}.get(written, written))
        return today + timedelta((weekday - today.weekday() - 1) % 7 + 1)
    with suppress(ValueError):
        return date.fromisoformat(written)
    for pattern in (f"{_DAY} {_MONTH}{_YEAR}", f"{_MONTH} {_DAY}{_YEAR}"):
        if found := re.fullmatch(pattern, written):
            return _calendar_day(found, today)
    return None


def _calendar_day(found: re.Match[str], today: date) -> date | None:
    """Without a year, it is the next such day."""
    month = next((n for n, it in enumerate(_MONTHS, 1) if it.startswith(found["month"])), 0)
    for year in [int(found["year"])] if found["year"] else range(today.year, today.year + 5):
        with suppress(ValueError):
            if (day := date(year, month, int(found["day"]))) >= today or found["year"]:
                return day
    return None
