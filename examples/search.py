"""Finds notes by their meaning. No party learns the query, or what matched. Usage: search.py [MODEL]"""

import sys
import tempfile

import tercet

checkpoint = sys.argv[1] if len(sys.argv) > 1 else "sentence-transformers/all-MiniLM-L6-v2"
notes = {
    "n1": "Twisted an ankle on the stairs.",
    "n2": "Chest pain that spreads to the left arm.",
    "n3": "Sneezes every spring.",
}

with tempfile.TemporaryDirectory() as folder, tercet.local(folder=folder) as client:
    collection = client.create_collection(
        "notes", checkpoint, epsilon=1, delta=1e-5, tokens=48, searchable=True
    )
    collection.add(notes.values(), ids=notes.keys())
    found = collection.search("heart attack", top_k=2)

for name, score in zip(found.ids, found.scores, strict=True):
    print(f"{name}  {score:.2f}  {notes[name]}")
