"""Compares sentences through three local parties. Usage: embed.py [MODEL]"""

import sys

import tercet

checkpoint = sys.argv[1] if len(sys.argv) > 1 else "sentence-transformers/all-MiniLM-L6-v2"
sentences = ["The patient has a fever.", "Her temperature is high.", "The train was late."]

# For parties that others run: tercet.connect("client.toml").
with tercet.local() as client:
    model = client.open(checkpoint)
    vectors = model.embed(sentences)

for sentence, likeness in zip(sentences, vectors @ vectors[0], strict=True):
    print(f"{likeness:5.2f}  {sentence}")
print(model.last_cost)
