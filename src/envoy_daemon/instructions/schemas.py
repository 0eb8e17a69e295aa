"""The tools that only an instruction has. Docstrings here are what the model reads."""

from pydantic import ConfigDict, Field

from envoy_daemon.llm.schemas import Tool
from envoy_daemon.tools.schemas import MOVING, READING


class SaveWish(Tool):
    """Keep a lasting wish of the owner's about their mail. All later filing follows it."""

    tool_name = "save_wish"

    text: str = Field(description="Copied word for word from what the owner wrote.")


class RemoveWish(Tool):
    """Drop one of the wishes in envoy/wishes."""

    tool_name = "remove_wish"

    text: str = Field(description="The wish, or a part that no other has.")


class Pause(Tool):
    """Leave all new mail in INBOX for a while."""

    tool_name = "pause"
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    until: str = Field("", description='Such as "3d" or "2027-01-20". Empty for no end.')


class Resume(Tool):
    """End the pause."""

    tool_name = "resume"


TOOLS: tuple[type[Tool], ...] = (*READING, *MOVING, SaveWish, RemoveWish, Pause, Resume)
