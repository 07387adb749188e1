"""Counts reviews by their sentiment, with differential privacy. Usage: release.py [MODEL]

The noise is the same for 4 reviews as for 4,000, so here it drowns the counts.
"""

import sys
import tempfile

import tercet

checkpoint = (
    sys.argv[1] if len(sys.argv) > 1 else "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
)
reviews = ["Kind nurses.", "A long wait.", "Good food.", "Great care."]

with tempfile.TemporaryDirectory() as folder, tercet.local(folder=folder) as client:
    collection = client.create_collection("reviews", checkpoint, epsilon=3, delta=1e-5, tokens=16)
    collection.add(reviews, ids=[f"r{number}" for number in range(len(reviews))])
    release = collection.release("labels", epsilon=2, delta=1e-5)

for label, count in release.counts.items():
    print(f"{label}: {count:.1f}, give or take {release.noise_std:.1f}")
print(f"Epsilon {release.budget.spent:.2f} of {release.budget.epsilon:g} is spent.")
