"""The tools' inputs. Docstrings and descriptions here are what the model reads."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from envoy_daemon.core.errors import Refusal
from envoy_daemon.llm.unwrapping import fields_for


class _Input(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _unwrapped(cls, given: Any) -> Any:
        return fields_for(cls, given, getattr(cls, "tool_name", ""))


class EmailMove(_Input):
    """A mail, the folder that it goes to, and when."""

    message_id: str = Field(description='Always "m1".')
    folder: str
    # Plain text, since weak servers mishandle a union. Whatever is given reaches the check of
    # times, whose refusal says what is allowed.
    when: Annotated[str, BeforeValidator(str)] = Field(
        "now",
        description='When it leaves INBOX: "now", "read", "answered", "done", or YYYY-MM-DD.',
    )
    expires: Annotated[str, BeforeValidator(str)] = Field(
        "", description='From when it is of no use: "2h" or "3d" after it arrived, or YYYY-MM-DD.'
    )


class EmailSearch(_Input):
    """Filters that must all match. An empty one is no filter."""

    # A misspelt filter must not pass for no filter.
    model_config = ConfigDict(extra="forbid")

    folder: str = Field("", description='Empty for INBOX, "*" for all, "A/*" for a tree.')
    sender: str = Field("", description="Part of a name or address.")
    subject_contains: str = ""
    since: str = Field("", description="YYYY-MM-DD, included.")
    before: str = Field("", description="YYYY-MM-DD, excluded.")
    text: str = Field("", description="Words that all occur in the subject or text.")


class Tool(_Input):
    tool_name: ClassVar[str]
    is_strict: ClassVar[bool] = True  # the API allows strict tools few optional fields in all

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        schema = cls.model_json_schema()
        del schema["description"]  # it is the tool's own
        return _written_out(schema, schema.pop("$defs", {}))

    @classmethod
    def parse(cls, given: object) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = "; ".join(
                f"{'.'.join(map(str, fault['loc'])) or 'input'}: {fault['msg']}"
                for fault in error.errors()[:5]
            )
            raise Refusal(f"The input does not fit {cls.tool_name} ({faults}).") from None


def _written_out(node: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Without `$ref`, since some of Ollama's templates leave out `$defs`."""
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]] | node
    # Titles and defaults tell the model nothing, and every request would pay for them.
    node = {key: value for key, value in node.items() if key not in ("$ref", "title", "default")}
    if "items" in node:
        node["items"] = _written_out(node["items"], definitions)
    if "properties" in node:
        node["properties"] = {
            name: _written_out(field, definitions) for name, field in node["properties"].items()
        }
    return node


class MoveEmails(Tool):
    """File m1, now or later, and end the conversation. No moves keeps it in INBOX for good."""

    tool_name = "move_emails"
    # A folder given outside `moves` must not pass for "keep". The model is asked for both
    # fields, but servers that ignore `strict` may leave one out.
    model_config = ConfigDict(extra="forbid", json_schema_extra={"required": ["reason", "moves"]})

    reason: str = ""
    moves: list[EmailMove] = []
    settles: list[str] = Field([], description="Handles of waiting mail that m1 makes needless.")
    sure: bool = Field(True, description="Whether the folder is beyond doubt.")


class JudgeReply(Tool):
    """Say whether the owner awaits a reply to m1, and end the conversation."""

    tool_name = "judge_reply"
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"required": ["expected", "reason"]}
    )

    expected: bool
    reason: str = ""


class ListFolders(Tool):
    """List the folders with their counts of mail."""

    tool_name = "list_folders"


class SearchEmails(Tool):
    """Find mail. Gives handle, time, folder, state, sender, recipient and subject, newest first."""

    tool_name = "search_emails"

    searches: list[EmailSearch] = Field(min_length=1)


class ReadEmail(Tool):
    """Read a page of a mail, by its handle. The first page is 1."""

    tool_name = "read_email"

    message_id: str
    page: int = 1


class ReadNote(Tool):
    """Read a note by its name, as in a [[link]]."""

    tool_name = "read_note"

    name: str


class SummarizeEmails(Tool):
    """Summarise all mail that the searches find, when it is too much to read. Slow."""

    tool_name = "summarize_emails"

    searches: list[EmailSearch] = Field(min_length=1)
    focus: str = Field("", description="What you want to learn.")


READING_TOOLS: tuple[type[Tool], ...] = (
    ListFolders,
    SearchEmails,
    ReadEmail,
    ReadNote,
    SummarizeEmails,
)
FILING_TOOLS: tuple[type[Tool], ...] = (MoveEmails, *READING_TOOLS)
FOLLOW_UP_TOOLS: tuple[type[Tool], ...] = (JudgeReply, ReadNote)
