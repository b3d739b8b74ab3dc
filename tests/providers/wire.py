"""One answer in each API's format: the whole object, and the events that stream it.

Every reply reads 100 cached tokens and writes 50, of which 20 are reasoning.
"""

import json


def pieces(text):
    return [text[at : at + 5] for at in range(0, len(text), 5)]


def tokens_read(seen, say):
    return say.input_tokens or 100 + len(seen.prompt + str(seen.results)) // 4


def call_ids(seen, say, prefix):
    return [f"{prefix}_{len(seen.results)}_{place}" for place in range(len(say.calls))]


def name_the_model(model, whole, events):
    for part in (whole, *(event.get("message", event) for event in events)):
        part["modelVersion" if "candidates" in part else "model"] = model


def chat(seen, say, sign, before):
    calls = [
        {
            "id": id,
            "type": "function",
            "function": {"name": name, "arguments": arguments},
            "extra_content": {"google": {"thought_signature": sign("call")}},
        }
        for id, (name, arguments) in zip(call_ids(seen, say, "call"), say.calls, strict=True)
    ]
    finish = {"stop": "tool_calls" if calls else "stop", "filter": "content_filter"}
    finish = finish.get(say.finish, say.finish)
    usage = {
        "prompt_tokens": tokens_read(seen, say),
        "completion_tokens": 50,
        "prompt_tokens_details": {"cached_tokens": 100},
        "completion_tokens_details": {"reasoning_tokens": 20},
    }
    message = {"content": say.text or None, "reasoning_content": say.thought, "tool_calls": calls}
    deltas = [{"role": "assistant"}, *({"reasoning_content": p} for p in pieces(say.thought))]
    deltas += [{"content": piece} for piece in pieces(say.text)]
    fragments = []
    for index, call in enumerate(calls):
        head = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        deltas.append({"tool_calls": [head]})
        fragments += [(n, index, p) for n, p in enumerate(pieces(call["function"]["arguments"]))]
    # The calls' fragments interleave, and carry no id or name.
    for _, index, piece in sorted(fragments):
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    events = [{"choices": [{"delta": delta}]} for delta in deltas]
    events.append({"choices": [{"delta": {}, "finish_reason": finish}]})
    events += [{"choices": [], "usage": usage}] if "stream_options" in seen.body else []
    return {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}, events


def responses(seen, say, sign, before):
    step, items = len(seen.results), []
    if say.thought:
        summary = [{"type": "summary_text", "text": say.thought}]
        item = {"type": "reasoning", "id": f"rs_{step}", "summary": summary}
        items.append(item | {"encrypted_content": sign(item["id"])})
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        item = {"type": "message", "id": f"msg_{step}", "role": "assistant", "phase": "commentary"}
        items.append(item | {"content": content})
    for id, (name, arguments) in zip(call_ids(seen, say, "call"), say.calls, strict=True):
        item = {"type": "function_call", "id": f"fc_{id}" + f"_after_{step}" * bool(say.thought)}
        items.append(item | {"call_id": id, "name": name, "arguments": arguments})
    reasons = {"stop": None, "length": "max_output_tokens", "filter": "content_filter"}
    reason = reasons.get(say.finish, say.finish)
    whole = {
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "error": None,
        "output": items,
        "usage": {
            "input_tokens": tokens_read(seen, say),
            "input_tokens_details": {"cached_tokens": 100},
            "output_tokens": 50,
            "output_tokens_details": {"reasoning_tokens": 20},
        },
    }
    events = [{"type": "response.created", "response": {"output": []}}]
    events += [{"type": "response.output_text.delta", "delta": p} for p in pieces(say.text)]
    for item in items:
        unfinished = item | {"encrypted_content": "partial"}
        events.append({"type": "response.output_item.added", "item": unfinished})
        events.append({"type": "response.output_item.done", "item": item})
    return whole, [*events, {"type": f"response.{whole['status']}", "response": whole}]


def messages(seen, say, sign, before):
    blocks = []
    if say.thought:
        signature = sign(before(seen.body, None), say.thought)
        blocks.append({"type": "thinking", "thinking": say.thought, "signature": signature})
    blocks.append({"type": "text", "text": say.text})
    for id, (name, arguments) in zip(call_ids(seen, say, "toolu"), say.calls, strict=True):
        blocks.append({"type": "tool_use", "id": id, "name": name, "input": arguments})
    reasons = {"stop": "tool_use" if say.calls else "end_turn", "length": "max_tokens"}
    stop = {"stop_reason": (reasons | {"filter": "refusal"}).get(say.finish, say.finish)}
    read = {"input_tokens": tokens_read(seen, say) - sum(say.cache)}
    read["cache_read_input_tokens"], read["cache_creation_input_tokens"] = say.cache
    written = {"output_tokens": 50, "output_tokens_details": {"thinking_tokens": 20}}
    events = [{"type": "message_start", "message": {"usage": read}}, {"type": "ping"}]
    deltas = {"thinking": "thinking", "signature": "signature", "text": "text"}
    for index, block in enumerate(blocks):
        empty = {k: "" if k in deltas else {} if k == "input" else v for k, v in block.items()}
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        for name, field in (deltas | {"input": "partial_json"}).items():
            for piece in pieces(block.get(name, "")):
                delta = {"type": f"{name}_delta".replace("input", "input_json"), field: piece}
                events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": written}, {"type": "message_stop"}]
    if not seen.body["stream"]:
        blocks = [b | {"input": json.loads(b["input"])} if "input" in b else b for b in blocks]
    return {"type": "message", "content": blocks, "usage": read | written} | stop, events


def generate_content(seen, say, sign, before):
    parts = [{"text": say.thought, "thought": True}] if say.thought else []
    parts += [{"text": piece} for piece in pieces(say.text)]
    for place, (name, arguments) in enumerate(say.calls):
        signed = {} if place else {"thoughtSignature": sign(name)}
        parts.append({"functionCall": {"name": name, "args": json.loads(arguments)}} | signed)
    finish = {"length": "MAX_TOKENS", "filter": "SAFETY"}.get(say.finish, say.finish.upper())
    usage = {
        "promptTokenCount": tokens_read(seen, say),
        "cachedContentTokenCount": 100,
        "candidatesTokenCount": 30,
        "thoughtsTokenCount": 20,
    }

    def response(parts, **fields):
        candidate = {"content": {"role": "model", "parts": parts}, **fields}
        return {"candidates": [candidate], "usageMetadata": usage}

    events = [*(response([part]) for part in parts), response([{"text": ""}], finishReason=finish)]
    return response(parts, finishReason=finish), events
