"""What a server can leave inside a reply's text: the model's reasoning, and its tool calls."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import lru_cache

from terrarium_core.models.messages import Reply, Request, ToolUse
from terrarium_core.world.tools import ToolSpec

_THOUGHT = r"(?:\w+:)?(?:think|thinking|thought|reasoning)"
_OPENS = (
    rf"<{_THOUGHT}>|\[THINK\]|◁think▷|<\|START_THINKING\|>|<\|channel>thought"
    r"|<\|channel\|>analysis<\|message\|>|\Aanalysis(?=(?s:.*)assistantfinal)"
)
_CLOSES = (
    rf"</{_THOUGHT}>|\[/THINK\]|◁/think▷|<\|END_THINKING\|>|<channel\|>"
    r"|(?:<\|end\|><\|start\|>assistant)?<\|channel\|>final<\|message\|>|assistantfinal"
)
_TAG = re.compile(rf"(?:(?<!`)|(?<=```))(?:({_OPENS})|{_CLOSES})", re.IGNORECASE)
"""A tag in a code span is only quoted. One after a code block is not."""
_BRACKET = re.compile(r"[<\[◁]")
_END_TOKENS = ("<|im_end|>", "<|eot_id|>", "<|endoftext|>", "<|return|>", "<end_of_turn>", "</s>")

_IN_MARKUP = (
    r"""["']\s*:\s*["']NAME["']""",  # The value of a JSON key.
    r"""\w=["']?NAME""",  # The value of an attribute.
    r"""(?:<|[^\s=-]>\s*|\]|call:)NAME[ \t]*(?:[<>{\[\n/]|:\d|\w+=|\Z)""",  # After a tag.
    r"""NAME(?:["']\s*:)?\s*(?:```\w*\s*)?\{\s*(?:["'}]|\w+:)""",  # Before its arguments.
    r"(?im:^\W{0,8}(?:name|tool|action|function)\W{1,8})NAME[`* ]*\n"  # As a field, before another.
    r"(?i:\W{0,16}(?:\w+[ _])?(?:input|arg(?:ument)?s|param(?:eter)?s)\**:)",
)
_IN_A_SENTENCE = (
    r"""\((?:[^()"'\n]|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|\([^()\n]*\)){0,999}+\)"""
    r"""[`*"']*(?:[.,;:!?](?:\s|\Z)|[ ]+[A-Za-z(])"""
)
"""Arguments after which a sentence ends or goes on. Such words tell of a call, and make none."""
_WITH_ARGUMENTS = rf"NAME(?!{_IN_A_SENTENCE})" + r"""\(\s*(?:\w+\s*[=:]|["'{\[]|-?\d)"""
_WITHOUT_ARGUMENTS = rf"NAME(?!{_IN_A_SENTENCE})\(\s*\)"
_QUOTED_VALUE = re.compile(r"""[=:\[,]\s*(["'])([^"'\\\n]*)\1(?!\s*:)""")
_ENDS_IN_A_CALL = re.compile(r"[)\]}>`]\s*\Z")


@lru_cache(maxsize=256)  # A program sends all its earlier replies with each request.
def split_reasoning(text: str) -> tuple[str, str]:
    """What a text says, and what it only thinks.

    A chat template may open the thought itself, and a token limit may leave it open.
    """
    for token in _END_TOKENS:
        text = text.rstrip().removesuffix(token) if token in text else text
    said: list[str] = []
    thought: list[str] = []
    thinking, start = False, 0
    for tag in _tags(text):
        # With no opening tag, only the start of the reply can have been a thought.
        (thought if thinking or not (tag[1] or start) else said).append(text[start : tag.start()])
        thinking, start = bool(tag[1]), tag.end()
    if not start:
        return text, ""
    (thought if thinking else said).append(text[start:])
    return "".join(said).strip(), "\n\n".join(filter(None, map(str.strip, thought)))


def spoken(text: str) -> str:
    """What an answer says. Stored answers are played again, so a second pass changes nothing."""
    while (said := split_reasoning(text)[0]) != text:
        text = said
    return text


def _tags(text: str) -> Iterator[re.Match[str]]:
    """Trying the tags only at brackets is twenty times quicker. Just one pair of tags has none."""
    if "assistantfinal" in text:
        yield from _TAG.finditer(text)
        return
    end = 0
    for bracket in _BRACKET.finditer(text):
        if bracket.start() >= end and (tag := _TAG.match(text, bracket.start())):
            end = tag.end()
            yield tag


def unparsed_call(request: Request, reply: Reply) -> str | None:
    """The offered tool that the reply's words call, though no such call arrived."""
    text = reply.text
    # Reasoning weighs calls that it then decides against, so it counts only where it stops at one.
    if not reply.calls and (not text.strip() or _ENDS_IN_A_CALL.search(reply.reasoning[-20:])):
        text = f"{reply.reasoning}\n{text}"
    past = (zip(each.reply.calls, each.results, strict=True) for each in request.all_exchanges)
    made = [call for pairs in past for call, result in pairs if result.ok] + reply.calls
    for tool in request.tools if text else ():
        # Beside a real call, one in a function's form is the plan for the next step.
        for written in _written_calls(tool, text, as_functions=not reply.calls):
            if not any(call.tool == tool.name and _retells(call, written) for call in made):
                return tool.name
    return None


def _written_calls(tool: ToolSpec, text: str, *, as_functions: bool) -> Iterator[str]:
    """The text from each place where the tool's name stands as it would in a call."""
    if not _name(tool.name).search(text):
        return
    forms = list(_IN_MARKUP)
    if as_functions:
        forms += [_WITH_ARGUMENTS] + [_WITHOUT_ARGUMENTS] * (not tool.parameters.get("required"))
    name = rf"(?:functions\.)?(?<!\w){_name(tool.name).pattern}(?![\w-])"
    starts = [found.start() for found in re.finditer("|".join(forms).replace("NAME", name), text)]
    for start, stop in zip(starts, [*starts[1:], None], strict=False):
        yield text[start:stop]


@lru_cache(maxsize=1024)
def _name(tool: str) -> re.Pattern[str]:
    """A tool's name in any spelling, as the APIs know ``email.send`` by ``email_send``."""
    words = re.split(r"[^A-Za-z0-9]", tool)
    return re.compile(r"[\W_]".join(words) if any(words) else re.escape(tool))


def _retells(call: ToolUse, written: str) -> bool:
    """Whether the text only reports a call that was made: it has those values, and no other."""
    try:
        values = set(_values(json.loads(call.arguments or "{}")))
    except (ValueError, RecursionError):
        return False
    if not values:
        return re.search(r"\(\s*\)|\{\s*\}", written) is not None
    quoted = {text for _, text in _QUOTED_VALUE.findall(written)}
    others = (text for text in quoted - values if not _name(call.tool).fullmatch(text))
    return not any(others) and all(re.search(rf"(?<!\w){re.escape(v)}", written) for v in values)


def _values(data: object) -> Iterator[str]:
    if isinstance(data, dict | list):
        for part in data.values() if isinstance(data, dict) else data:
            yield from _values(part)
    elif type(data) in (str, int, float):
        yield str(data)
