"""How good a model is, and whether more labels would pay."""
