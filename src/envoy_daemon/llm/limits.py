"""How much the model is shown and may do. Bytes are those of the text in UTF-8."""

from collections.abc import Iterable

TURNS = 20
CALLS_PER_TURN = 10
REPLY_TOKENS = 4_096  # thinking counts; doubled once for a reply that is cut off

# Also keeps a request under about 100,000 tokens, where the default model's price rises.
CONVERSATION_BYTES = 200_000
RESULT_BYTES = 24_000  # but a note is always given whole
FOLDER_NAMES_BYTES = 40_000
QUESTION_BYTES = 20_000
REASON_BYTES = 1_000

WIDEN_CONTEXT = (
    "give the model a context window of 16,384 tokens or more (Ollama: OLLAMA_CONTEXT_LENGTH; "
    "llama.cpp: --ctx-size)"
)

OPENING_CHARS = 2_000  # of the text of the mail under decision
PAGE_BYTES = 12_000
READ_BYTES = 500_000  # fetched of a mail for read_email

SEARCHES_PER_CALL = 10
HITS_PER_SEARCH = 40

SUMMARIZED_PER_QUESTION = 2_000
SUMMARIZED_PER_MAIL = 100  # a hostile mail must not be able to spend the day's budget
SUMMARY_READ_BYTES = 16_000
SUMMARY_OPENING_CHARS = 1_000
BATCH_BYTES = 40_000
SUMMARY_BYTES = 6_000


def size(text: str) -> int:
    return len(text.encode())


def clipped(text: str, room: int) -> str:
    return text.encode()[:room].decode(errors="ignore")


def first_lines(lines: Iterable[str], room: int) -> list[str]:
    """As many whole lines as fit."""
    kept = []
    for line in lines:
        room -= size(line) + 1
        if room < 0:
            break
        kept.append(line)
    return kept
