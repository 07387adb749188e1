"""Conversations for comparing chat templates with transformers, as `tokenize --chat` takes them."""

from typing import Any

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "weather",
            "description": 'Tells the "weather" of a town.\nIt\'s in \u00b0C.',
            "parameters": {
                "type": "object",
                "properties": {
                    "town": {"type": "string", "description": "Its name"},
                    "Unit": {"type": "string", "enum": ["celsius", "kelvin"], "default": "celsius"},
                    "days": {"type": "array", "items": {"type": "integer"}, "maxItems": 7},
                    "name": {"type": "object", "properties": {"exact": {"type": "boolean"}}},
                },
                "required": ["town", "name"],
            },
        },
    },
    {
        "type": "function",
        "function": {
            "name": "clock",
            "description": "Tells the time",
            "parameters": {"type": "object", "properties": {}},
        },
    },
]


def message(role: str, content: Any, **more: Any) -> dict[str, Any]:
    return {"role": role, "content": content, **more}


def call(number: int, name: str, /, **arguments: Any) -> dict[str, Any]:
    return {"id": f"call0000{number}", "type": "function", "function": {"name": name, "arguments": arguments}}


def result(number: int, name: str, content: str) -> dict[str, Any]:
    return message("tool", content, tool_call_id=f"call0000{number}", name=name)


SYSTEM = message("system", "Be brief.")
TURNS = [
    message("user", " What's 12 + 345?\n"),
    message("assistant", "\nIt is 357. "),
    message("user", 'And "the" weather in Z\u00fcrich? \U0001f999 a < b \\ [1]'),
]
WEATHER = call(1, "weather", town="St. John's\n<&>", days=[0, 12], name={"exact": True}, Unit=None, lat=47.5)
USE = [
    message("assistant", "", tool_calls=[WEATHER]),
    result(1, "weather", '{"sky": "clear",\n "\u00b0C": 21}'),
]
THOUGHT = "<think>\nA sum.\n</think>\n\nIt is 357."

CONVERSATIONS: dict[str, dict[str, Any]] = {
    "one turn": {"messages": TURNS[:1]},
    "turns": {"messages": TURNS},
    "system": {"messages": [SYSTEM, *TURNS]},
    "empty": {"messages": [message("system", ""), message("user", " "), message("assistant", ""), TURNS[2]]},
    "parts": {
        "messages": [message(each["role"], [{"type": "text", "text": each["content"]}]) for each in TURNS]
    },
    "closed": {"messages": [SYSTEM, *TURNS[:2]], "add_generation_prompt": False},
    "thinking on": {"messages": [SYSTEM, *TURNS], "enable_thinking": True},
    "thinking off": {"messages": [SYSTEM, *TURNS], "enable_thinking": False},
    "switch": {"messages": [message("system", "Be brief. /no_think"), *TURNS]},
    "thought": {"messages": [TURNS[0], message("assistant", THOUGHT), TURNS[2]]},
    "reasoning": {"messages": [TURNS[0], message("assistant", "357", reasoning_content="A sum."), TURNS[2]]},
    "tools": {"messages": [SYSTEM, *TURNS], "tools": TOOLS},
    "call": {"messages": [SYSTEM, *TURNS, *USE, message("assistant", "Clear."), TURNS[0]], "tools": TOOLS},
    "thought and call": {
        "messages": [TURNS[2], message("assistant", THOUGHT, tool_calls=[WEATHER]), USE[1]],
        "tools": TOOLS,
    },
    "two calls": {
        "messages": [
            TURNS[2],
            message("assistant", None, tool_calls=[call(2, "clock"), call(1, "weather", town="Bern")]),
            result(2, "clock", "noon"),
            USE[1],
        ],
        "tools": TOOLS,
    },
}


def apply(tokenizer: Any, conversation: dict[str, Any], template: str) -> dict[str, Any]:
    """What transformers makes of it."""
    options = {"add_generation_prompt": True, "chat_template": template, **conversation}
    messages = options.pop("messages")
    return {
        "text": tokenizer.apply_chat_template(messages, tokenize=False, **options),
        "ids": tokenizer.apply_chat_template(messages, **options)["input_ids"],
    }
