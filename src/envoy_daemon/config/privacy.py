"""The table `[privacy]`: what the model and MCP clients must not see."""

from pydantic import Field

from envoy_daemon.config.sections import Section
from envoy_daemon.config.values import Line


class PrivacyConfig(Section):
    folders: list[Line] = Field(
        [], description="Folders, with their subfolders, that the model never sees."
    )
    senders: list[Line] = Field(
        [], description="Addresses (globs, any letter case) whose mail the model never sees."
    )
