"""The noise, or irreducible error: given, or estimated from replicates or from the blend."""
