"""The explorers that the thesis reviews (chapters 2 and 3) and later ones."""
