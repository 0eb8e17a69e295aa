"""Carry out one call of a tool."""

from envoy_daemon.llm.mail_tools import MailTools
from envoy_daemon.tools import decisions, moves, schemas
from envoy_daemon.tools.view import View


async def run_tool(view: View, reading: MailTools, asked: schemas.Input, room: int) -> str:
    match asked:
        case schemas.SearchEmails():
            return await reading.search_emails(asked.searches, asked.offset)
        case schemas.ListFolders():
            return await reading.list_folders(asked.offset)
        case schemas.ReadEmail():
            return await reading.read_email(await view.handle_of(asked.message_id), asked.page)
        case schemas.ListDecisions():
            return await decisions.list_decisions(view, asked, room)
        case schemas.ListWaiting():
            return await decisions.list_waiting(view, asked.offset, room)
        case schemas.ExplainDecision():
            return await decisions.explain_decision(view, asked.id)
        case schemas.SuggestFolder():
            return await decisions.suggest_folder(view, asked.message_id)
        case schemas.MoveEmails():
            return await moves.move_emails(view, asked.moves, asked.reason)
        case schemas.SnoozeEmail():
            return await moves.snooze_email(view, asked.message_id, asked.until)
        case schemas.Undo():
            return await moves.undo(view, asked.ids)
    raise AssertionError(asked.tool_name)
