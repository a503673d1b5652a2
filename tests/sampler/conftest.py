import pytest

from tests.support.model_harness import ModelHarness, make_sample_tips


@pytest.fixture(scope="session")
def sample_harness():
    """The default model of the synthetic sample. No test may change it."""
    return ModelHarness(topic_count=48).learn_tips(make_sample_tips()).run_until_idle()
