"""OpenAI's own client, made private by its base URL. Usage: openai_client.py [URL]

First start: tercet gateway --local --model HuggingFaceTB/SmolLM2-135M-Instruct
"""

import sys

from openai import OpenAI

client = OpenAI(base_url=sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8080/v1", api_key="unused")
reply = client.chat.completions.create(
    model=client.models.list().data[0].id,
    messages=[{"role": "user", "content": "What is a fever?"}],
    max_tokens=12,
    temperature=0,
    stream=True,
)
for event in reply:
    print(event.choices[0].delta.content or "", end="", flush=True)
print()
