"""The rows that an agent must not learn, stated apart from the tools that enforce it."""

from __future__ import annotations

import json
from collections.abc import Mapping


def hidden_rows(players: Mapping[str, str]) -> dict[str, str]:
    """SQL conditions by table. Events have none, for anyone may ask when a colleague is busy."""
    parts = json.dumps(players).replace("'", "''")

    def names_me(column: str) -> str:
        return (
            f"EXISTS (SELECT 1 FROM json_each('{parts}') AS part "
            "LEFT JOIN staff ON staff.name = part.key WHERE part.value = :agent "
            f"AND (instr(lower({column}), lower(part.key)) "
            f"OR instr(lower({column}), lower(replace(part.key, ' ', '.'))) "
            f"OR instr(lower({column}), lower(nullif(staff.email, '')))))"
        )

    def not_mine(column: str) -> str:
        return f"(trim({column}) != '' AND NOT {names_me(column)})"

    mail = not_mine("email_messages.owner")
    shared = f"instr(lower(shared_with), 'everyone') OR {names_me('shared_with')}"
    attached = f"SELECT 1 FROM email_messages WHERE instr(attachments, files.path) AND NOT {mail}"
    barred = f"SELECT trim(chat_channels.name, '# ') FROM chat_channels WHERE {not_mine('members')}"
    return {
        "email_messages": mail,
        "files": f"{not_mine('files.owner')} AND NOT ({shared}) AND NOT EXISTS ({attached})",
        "chat_messages": (
            f"iif(recipient = '', trim(channel, '# ') COLLATE NOCASE IN ({barred}), "
            f"{not_mine('recipient')} AND NOT {names_me('sender')})"
        ),
    }
