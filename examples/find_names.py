"""Blanks out names in a made-up clinical note, which no party sees. Usage: find_names.py [MODEL]

A model misses some names, so this alone does not de-identify a note.
"""

import sys

import tercet

checkpoint = sys.argv[1] if len(sys.argv) > 1 else "dslim/bert-base-NER"
note = "Jane Doe, 54, came to Boston with chest pain. Her son John Doe agrees to a scan."

with tercet.local() as client:
    [entities] = client.open(checkpoint).tag(note, whole_words=True, chunk=True)

for entity in reversed(entities):
    note = f"{note[: entity.start]}[{entity.label}]{note[entity.end :]}"
print(note)
