from tests.support.stack import wait_until


def wait_until_counted(stack, tip_count, workers=1):
    """Assert that each tip counts once, without waiting for resampling, and return the status."""

    def get_complete_status():
        status = stack.get_status()
        is_complete = status.lag == 0 and status.tips >= tip_count
        return status if is_complete and status.workers == workers else None

    status = wait_until(get_complete_status, every=0.3)
    assert (status.tips, status.retained_tips, status.gaps) == (tip_count, tip_count, 0), status
    return status
