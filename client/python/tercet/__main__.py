from ._programs import tercet

tercet()
