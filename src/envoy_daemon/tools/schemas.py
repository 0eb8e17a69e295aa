"""The tools' inputs. Docstrings and descriptions here are what the model or the client reads."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from envoy_daemon.llm import schemas
from envoy_daemon.store.job import State

MOST_MOVES = 50

Offset = Annotated[int, Field(ge=0, le=10_000, description="How many to skip, for a later page.")]
MailId = Annotated[
    str,
    Field(max_length=1000, description='A handle from a search, such as "m1", or a Message-ID.'),
]
Name = Annotated[str, Field(max_length=500)]
JobId = Annotated[int, Field(ge=1, lt=2**63)]


class Input(schemas.Tool):
    # A misspelt filter or account must not pass for none.
    model_config = ConfigDict(extra="forbid")
    is_strict = False

    account: Name = Field(
        "", description="Empty for every account, or for the one that a handle is from."
    )


class SearchEmails(Input, schemas.SearchEmails):
    """Find mail. Gives handle, time, folder, state, sender, recipient and subject, newest first."""

    offset: Offset = 0


class ListFolders(Input, schemas.ListFolders):
    """List the folders with their counts of mail."""

    offset: Offset = 0


class ReadEmail(Input, schemas.ReadEmail):
    """Read a page of a mail, which is not marked read. The first page is 1."""

    message_id: MailId


class ListDecisions(Input):
    """Envoy's log: what it did with each mail and why, newest first."""

    tool_name = "list_decisions"

    folder: Name = Field("", description='Where the mail went or will go; "A/*" for a tree.')
    sender: Name = Field("", description="Part of an address.")
    state: Name = Field("", description=f"One of: {', '.join(State)}.")
    since: Name = Field("", description="YYYY-MM-DD, or a duration such as 3d.")
    before: Name = ""
    offset: Offset = 0


class ListWaiting(Input):
    """The mail that is snoozed, waits until it is read or answered, or is yet to be filed."""

    tool_name = "list_waiting"

    offset: Offset = 0


class ExplainDecision(Input):
    """Why Envoy decided as it did, with the precedent that it had."""

    tool_name = "explain_decision"

    id: JobId = Field(description="From list_decisions.")


class SuggestFolder(Input):
    """Where precedent, the owner's own filing, would put a mail. Moves nothing."""

    tool_name = "suggest_folder"

    message_id: MailId


class Move(schemas.EmailMove):
    """A mail, and the folder that it goes to now."""

    model_config = ConfigDict(extra="forbid")

    message_id: MailId
    folder: Name
    when: Literal["now"] = "now"


class MoveEmails(Input):
    """Move mail of one account, when the owner asks. Envoy learns from it, and it can be undone."""

    tool_name = "move_emails"

    moves: list[Move] = Field(min_length=1, max_length=MOST_MOVES)
    reason: str = Field("", description="For the log.")


class SnoozeEmail(Input):
    """Put a mail out of sight, until it comes back to INBOX unread."""

    tool_name = "snooze_email"

    message_id: MailId
    until: Name = Field(description='Such as "Tomorrow", "Friday", "3 days" or "2027-01-04".')


class Undo(Input):
    """Take back moves, or cancel those that wait. Mail that is put back in INBOX stays there."""

    tool_name = "undo"

    ids: list[JobId] = Field(
        min_length=1, max_length=MOST_MOVES, description="From list_decisions."
    )


# Only an instruction has these.


class SaveWish(schemas.Tool):
    """Keep a lasting wish of the owner's about their mail. All later filing follows it."""

    tool_name = "save_wish"

    text: str = Field(description="Copied word for word from what the owner wrote.")


class RemoveWish(schemas.Tool):
    """Drop one of the wishes in envoy/wishes."""

    tool_name = "remove_wish"

    text: str = Field(description="The wish, or a part that no other has.")


class Pause(schemas.Tool):
    """Leave all new mail in INBOX for a while."""

    tool_name = "pause"
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    until: str = Field("", description='Such as "3d" or "2027-01-20". Empty for no end.')


class Resume(schemas.Tool):
    """End the pause."""

    tool_name = "resume"


READING: tuple[type[Input], ...] = (
    *(SearchEmails, ReadEmail, ListFolders),
    *(ListDecisions, ExplainDecision, ListWaiting, SuggestFolder),
)
MOVING: tuple[type[Input], ...] = (MoveEmails, SnoozeEmail, Undo)
_OF_INSTRUCTIONS: tuple[type[schemas.Tool], ...] = (SaveWish, RemoveWish, Pause, Resume)
FOR_INSTRUCTIONS = READING + MOVING + _OF_INSTRUCTIONS
