"""Many environments at once, in this process or in workers. Nothing here imports torch."""
