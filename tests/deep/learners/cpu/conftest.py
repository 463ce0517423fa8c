import pytest

from particleq.deep.learners.cpu.threads import get_thread_count, set_thread_count


@pytest.fixture(autouse=True)
def _restore_thread_count():
    count = get_thread_count()
    yield
    set_thread_count(count)
