"""How an agent becomes machine code. Nothing here is needed to read its equations."""
