"""One page that shows every figure."""
