"""Format options for messages, so that users can paste them into a shell or a program."""

import json
import shlex


def format_flag(name: str, *values: str | int) -> str:
    """Format a command-line flag. Only --features and --exclude take several values."""
    texts = [str(value) for value in values]
    if name in ("features", "exclude"):
        texts = [quote_list_item(item) for item in texts]
    text = ",".join(texts)
    # A value with a leading hyphen would be parsed as a flag, except after --missing.
    separator = "=" if text.startswith("-") and name != "missing" else " "
    return f"--{name.replace('_', '-')}{separator}{shlex.quote(text)}"


def format_option(name: str, value: str | int) -> str:
    """Format an option both as a command-line flag and as a keyword of `read_table`."""
    literal = json.dumps(value, ensure_ascii=False)
    python_value = f"[{literal}]" if name in ("missing", "exclude") else literal
    return f"{format_flag(name, value)} ({name}={python_value})"


def quote_list_item(name: str) -> str:
    is_safe = "," not in name and not name.startswith('"')
    return name if is_safe else '"' + name.replace('"', '""') + '"'
